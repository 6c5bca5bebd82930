#include "heap/check/faults.h"

#include "heap/check/checked_blocks.h"
#include "heap/check/closed_blocks.h"
#include "heap/check/guards.h"
#include "heap/check/uninitialised.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/blocks.h"
#include "state/settings.h"
#include "target/memory.h"
#include "unwind/operand.h"

bool cs_explain_access(uintptr_t address, const struct cs_block *block, struct cs_misuse *misuse) {
    enum cs_misuse_kind kind = block->state == CS_BLOCK_HELD ? CS_USE_AFTER_FREE
                               : address < block->start      ? CS_UNDERFLOW
                                                             : CS_OVERFLOW;
    *misuse = (struct cs_misuse){kind, address, .block = *block};
    return block->state == CS_BLOCK_HELD ||
           (block->state == CS_BLOCK_LIVE && address - block->start >= block->size);
}

static bool explain_guard(uintptr_t address, bool locking, struct cs_misuse *misuse) {
    struct cs_block block = cs_guarded_block_near(address, locking);
    return cs_explain_access(address, &block, misuse);
}

struct suspects {
    const struct cs_registers *registers;
    struct cs_misuse *misuse;
    size_t count;
};

static void note_if_in_register(const struct cs_block *block, void *state) {
    struct suspects *suspects = state;
    if (block->state != CS_BLOCK_HELD || block->layout == CS_LAYOUT_GUARDED) return;
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
        uintptr_t value = suspects->registers->value[i];
        if (!(suspects->registers->known >> i & 1) || !cs_block_holds(block, value)) continue;
        struct cs_block *chosen = &suspects->misuse->block;
        /* Blocks that were allocated and freed by the same stacks would give the same report, so
         * they count as one suspect. */
        if (!suspects->count || chosen->allocated != block->allocated ||
            chosen->freed != block->freed)
            suspects->count++;
        *suspects->misuse =
            (struct cs_misuse){CS_USE_AFTER_FREE, value, .block = *block, .access = "pointer"};
        return;
    }
}

/* A fault at the poison pattern means that a pointer was read from a freed block. If the registers
 * point into just one such block, that is the one. On a 64-bit CPU the pattern is no valid address,
 * and the fault comes with none, so the registers are searched for the pattern instead. */
static bool explain_poison(const struct cs_fault *fault, struct cs_misuse *misuse) {
    bool poisoned = cs_is_near_poison(fault->address);
    for (size_t i = 0; i < CS_REGISTER_COUNT && !fault->address; i++)
        poisoned |= cs_is_near_poison(fault->registers.value[i]);
    struct suspects suspects = {&fault->registers, misuse, 0};
    if (poisoned) cs_blocks_each(note_if_in_register, &suspects, false);
    return suspects.count == 1;
}

/* The fill is no valid address, so x86 gives none for the fault, and ARM drops its top byte. It is
 * in the instruction's operand, or else in a register: and then all that have one must agree. */
static bool explain_fill(const struct cs_fault *fault, struct cs_misuse *misuse) {
    enum { TOP_BITS = 8, OFFSET_BITS = 16 };
    if (fault->access && !fault->address) return false;
    struct cs_operand operand;
    if (!fault->address && cs_memory_operand(&fault->registers, &operand) &&
        (cs_explain_uninitialised(operand.address, misuse) ||
         cs_explain_uninitialised(cs_peek(operand.address), misuse)))
        return true;
    uintptr_t found = 0;
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
        uintptr_t value = fault->registers.value[i];
        if ((fault->address && (value ^ fault->address) << TOP_BITS >> TOP_BITS >> OFFSET_BITS) ||
            !cs_explain_uninitialised(value, misuse))
            continue;
        if (found && (found ^ value) >> OFFSET_BITS) return false;
        found = value;
    }
    return found;
}

static bool is_of_memory(const struct cs_fault *fault) {
    return strcmp(fault->name, "SIGSEGV") == 0 || strcmp(fault->name, "SIGBUS") == 0;
}

bool cs_explain_fault(const struct cs_fault *fault, struct cs_misuse *misuse) {
    if (fault->sent || !cs_heap_has(CS_HAS_CHECKED_BLOCKS)) return false;
    bool explained =
        cs_guards_hold(fault->address)
            ? explain_guard(fault->address, false, misuse)
            : explain_poison(fault, misuse) || (is_of_memory(fault) && explain_fill(fault, misuse));
    misuse->fatal = misuse->by_fault = true;
    return explained;
}

/* Further from its block than this, an access is about to run into the next one. */
static bool is_within_reach(const struct cs_misuse *misuse) {
    const struct cs_block *block = &misuse->block;
    size_t page = cs_os_page_size(), after = CS_WORD == 8 ? 2 * page : page;
    return misuse->address + page - block->start < page + block->size + after;
}

struct cs_breach cs_allow_access(const struct cs_misuse *misuse) {
    const struct cs_block *block = &misuse->block;
    uintptr_t page = cs_os_page_size(), at = misuse->address & -page;
    uintptr_t first = block->start & -page, end = (block->start + block->size + page - 1) & -page;
    struct cs_breach none = {0, 0};
    if (block->state == CS_BLOCK_HELD && cs_within(at, first, end))
        return cs_closed_block_reopen(block) ? (struct cs_breach){first, end - first} : none;
    return is_within_reach(misuse) && cs_guards_breach(at, page) ? (struct cs_breach){at, page}
                                                                 : none;
}

bool cs_survive_fault(uintptr_t address, const char *access, struct cs_caller place,
                      struct cs_breach *breach) {
    /* Each costs two signals, so after this many of one bug its pages are left open. */
    enum { MOST_REPEATS = 32 };
    struct cs_misuse misuse;
    if (!cs_settings.keeps_going || !explain_guard(address, true, &misuse)) return false;
    *breach = cs_allow_access(&misuse);
    if (!breach->size) return false;
    place.pc++; /* a stack is made of return addresses, which lie after their instruction */
    misuse.misused = cs_stack_of_call(&place);
    misuse.access = access;
    uint64_t count = cs_misuse_note(&misuse);
    if (!count || count > MOST_REPEATS) breach->size = 0;
    return true;
}

static void note_if_damaged(const struct cs_block *block, void *unused) {
    (void)unused;
    struct cs_misuse misuse;
    if (block->layout && cs_checked_is_damaged(block, &misuse)) cs_misuse_note(&misuse);
}

void cs_note_damaged_blocks(void) {
    if (cs_heap_has(CS_HAS_CHECKED_BLOCKS)) cs_blocks_each(note_if_damaged, NULL, false);
}
