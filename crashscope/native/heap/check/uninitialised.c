#include "heap/check/uninitialised.h"

#include "heap/check/callers.h"
#include "heap/tables/blocks.h"
#include "heap/tables/stack_tree.h"
#include "os/pages.h"
#include "target/memory.h"

static const uint64_t plain_fill = UINT64_MAX / 255 * CS_UNINITIALISED_BYTE;

/* The stack's number takes the low seven bits of four bytes, so that no byte is zero. It is first
 * multiplied, or data that is merely near 0xcd, as in a picture, would look like a valid one. The
 * two factors are each other's inverse. */
enum { FIRST_BIT = 16, CODE_BYTES = 4, CODE_MASK = (1 << 7 * CODE_BYTES) - 1 };
static const uint32_t scramble = 0x9e3779b1, unscramble = 0x0e8b2f51;

static uint64_t fill_for(cs_stack_id stack) {
    uint64_t word = plain_fill, code = CS_WORD == 8 ? stack * scramble & CODE_MASK : 0;
    for (unsigned i = 0; i < CODE_BYTES; i++) word ^= (code >> 7 * i & 0x7f) << (FIRST_BIT + 8 * i);
    return word;
}

/* The lowest bits are ignored. 0 if the word is no fill. */
static cs_stack_id stack_in(uint64_t word) {
    uint32_t code = 0;
    for (unsigned i = 0; i < CODE_BYTES; i++)
        code |= (uint32_t)((word ^ plain_fill) >> (FIRST_BIT + 8 * i) & 0x7f) << 7 * i;
    cs_stack_id stack = code * unscramble & CODE_MASK;
    return stack < cs_stack_node_count() && !((word ^ fill_for(stack)) >> FIRST_BIT) ? stack : 0;
}

void cs_fill_uninitialised(const struct cs_block *block, size_t size) {
    uint64_t words[4];
    for (size_t i = 0; i < CS_COUNT(words); i++) words[i] = fill_for(block->allocated);
    char *at = (char *)block->start;
    for (; size >= sizeof words; size -= sizeof words, at += sizeof words)
        memcpy(at, words, sizeof words);
    memcpy(at, words, size);
}

struct origin {
    cs_stack_id stack;
    struct cs_block block;
    bool sizes_differ;
};

static void note_if_from(const struct cs_block *block, void *state) {
    struct origin *origin = state;
    if (block->allocated != origin->stack) return;
    origin->sizes_differ |= origin->block.state && origin->block.size != block->size;
    origin->block = *block;
}

/* Which of the stack's blocks it was is not known, so a size is given only if all have the same. */
static struct cs_misuse misuse_of(cs_stack_id stack, const char *access) {
    struct origin origin = {.stack = stack};
    cs_blocks_each(note_if_from, &origin, false);
    struct cs_block block = {.allocated = stack, .family = origin.block.family};
    if (origin.block.state && !origin.sizes_differ) {
        block.state = CS_BLOCK_LIVE;
        block.size = origin.block.size;
    }
    return (struct cs_misuse){CS_UNINITIALISED, .block = block, .access = access};
}

bool cs_explain_uninitialised(uintptr_t pointer, struct cs_misuse *misuse) {
    cs_stack_id stack = stack_in(pointer);
    if (stack) *misuse = misuse_of(stack, "pointer");
    return stack;
}

/* One word may match by chance, so it counts only in the very block that it was the fill of. Two
 * count anywhere. */
bool cs_find_uninitialised(uintptr_t start, size_t size, struct cs_misuse *misuse) {
    /* The kernel does not read what is written to /dev/null. */
    uintptr_t end = start, page = cs_os_page_size();
    while (end - start < size && cs_readable(end)) end = (end + page) & -page;
    if (end - start > size) end = start + size;
    for (uintptr_t at = start; CS_WORD == 8 && end - at >= CS_WORD; at++) {
        at = (uintptr_t)memchr((void *)at, CS_UNINITIALISED_BYTE, end - at - CS_WORD + 1);
        if (!at) break;
        if (cs_peek8(at + 1) != CS_UNINITIALISED_BYTE) continue;
        uintptr_t word = cs_peek(at);
        struct cs_block block = {.allocated = stack_in(word), .family = CS_FAMILY_NEW};
        if (!block.allocated || word != fill_for(block.allocated) || !cs_is_users_block(&block))
            continue;
        struct cs_block around = cs_blocks_around(at);
        if (around.state == CS_BLOCK_LIVE && around.allocated == block.allocated)
            block = around;
        else if (at + 2 * CS_WORD > end || cs_peek(at + CS_WORD) != word)
            continue;
        *misuse = (struct cs_misuse){CS_UNINITIALISED, at, .block = block, .access = "read"};
        return true;
    }
    return false;
}
