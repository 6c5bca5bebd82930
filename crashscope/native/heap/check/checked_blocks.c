#include "heap/check/checked_blocks.h"

#include "heap/check/alignment.h"
#include "heap/check/closed_blocks.h"
#include "heap/check/guards.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/tables/blocks.h"
#include "os/memory.h"
#include "state/thread.h"
#include "target/memory.h"

enum {
    /* This is also the size of the front canary, which so keeps the alignment. */
    USUAL_ALIGNMENT = CS_MALLOC_ALIGNMENT,
    /* The padding in front of a block is as large as its alignment, so beyond this it goes
     * unchecked. */
    LARGEST_ALIGNMENT = 1 << (CS_LAYOUT_GUARDED - 1),
    /* Most overflows begin at the first byte past the end, so a short canary catches them. */
    REAR_CANARY = 16,
    /* The rest of a guarded block's page is free to use, but filling all of it would be slow. */
    GUARDED_FRONT_CANARY = 1024,
    /* Only the start of a large block is poisoned, so that a free never takes long. */
    MOST_POISON = 64 << 10,
    /* Up to this size realloc() always moves a block, which exposes pointers to the old one. Above
     * it, the copying would make a growing buffer take quadratic time. */
    ALWAYS_MOVED = 32 << 10,
};

#define CALL_ALLOCATOR(result, call)                                                               \
    do {                                                                                           \
        enum cs_activity before = cs_activity_begin(CS_IN_ALLOCATOR);                              \
        result cs_allocator.call;                                                                  \
        cs_activity_end(before);                                                                   \
    } while (0)

static bool empty_quarantines(void);

/* Freed blocks that we hold in quarantine must not be the reason why an allocation fails. */
#define ALLOCATE(block, call)                                                                      \
    do {                                                                                           \
        CALL_ALLOCATOR((block) =, call);                                                           \
        if (!(block) && empty_quarantines()) CALL_ALLOCATOR((block) =, call);                      \
    } while (0)

void *cs_allocate_plain(size_t size) {
    void *block;
    ALLOCATE(block, allocate(size));
    return block;
}

void *cs_allocate_zeroed(size_t size) {
    void *block;
    ALLOCATE(block, allocate_zeroed(1, size));
    return block;
}

void *cs_allocate_aligned(size_t alignment, size_t size) {
    void *block;
    ALLOCATE(block, allocate_aligned(alignment, size));
    return block;
}

void cs_release_plain(void *block) { CALL_ALLOCATOR(, release(block)); }

static bool is_guarded(const struct cs_block *block) { return block->layout == CS_LAYOUT_GUARDED; }

/* What the allocator returned for a block that has canaries. */
static void *base_of(const struct cs_block *block) {
    return (void *)(block->start - ((uintptr_t)1 << block->layout));
}

struct canaries {
    size_t front, rear;
};

static struct canaries canaries_of(const struct cs_block *block) {
    if (!is_guarded(block)) return (struct canaries){USUAL_ALIGNMENT, REAR_CANARY};
    size_t page = cs_os_page_size();
    size_t front = CS_MIN(block->start % page, (size_t)GUARDED_FRONT_CANARY);
    return (struct canaries){front < CS_WORD ? 0 : front, -(block->start + block->size) % page};
}

/* A mistaken `delete[]` takes the word before an object for a count, and runs that many destructors
 * before we see the call. So that word is 1, plus a high bit where multiplying by the size drops
 * it, which lets a stray zero show. */
static uintptr_t last_front_word(const struct cs_block *block) {
    if (block->family != CS_FAMILY_NEW) return UINTPTR_MAX / 255 * CS_CANARY_BYTE;
    return block->size % 2 ? 1 : UINTPTR_MAX / 2 + 2;
}

static void set_canaries(const struct cs_block *block) {
    struct canaries canaries = canaries_of(block);
    memset((char *)block->start - canaries.front, CS_CANARY_BYTE, canaries.front);
    uintptr_t word = last_front_word(block);
    if (canaries.front) memcpy((char *)block->start - CS_WORD, &word, CS_WORD);
    memset((char *)block->start + block->size, CS_CANARY_BYTE, canaries.rear);
}

static bool allocate_with_canaries(struct cs_block *block, size_t alignment, bool zeroed) {
    size_t total = alignment + block->size + REAR_CANARY;
    void *base;
    if (alignment > USUAL_ALIGNMENT)
        base = cs_allocate_aligned(alignment, total);
    else if (zeroed)
        base = cs_allocate_zeroed(total);
    else
        base = cs_allocate_plain(total);
    block->start = (uintptr_t)base + alignment;
    block->layout = (unsigned)__builtin_ctz((unsigned)alignment);
    return base;
}

bool cs_checked_allocate(struct cs_block *block, size_t alignment, bool zeroed) {
    if (alignment & (alignment - 1) || alignment > LARGEST_ALIGNMENT || block->size > PTRDIFF_MAX)
        return false;
    if (!cs_guard_allocate(block, alignment)) {
        if (!allocate_with_canaries(block, CS_MAX(alignment, (size_t)USUAL_ALIGNMENT), zeroed))
            return false;
        if (block->allocated) cs_guards_fall_short(block->family);
    }
    set_canaries(block);
    return true;
}

/* The offset of the first byte that differs, or `size`. The program may have protected the page. */
CS_INLINE size_t first_other(uintptr_t start, size_t size, uint8_t byte) {
    uintptr_t pattern = UINTPTR_MAX / 255 * byte;
    size_t at = 0;
    while (size - at > CS_WORD && cs_peek(start + at) == pattern) at += CS_WORD;
    if (CS_LIKELY(size - at <= CS_WORD && size >= CS_WORD &&
                  cs_peek(start + size - CS_WORD) == pattern))
        return size;
    while (at < size && cs_peek8(start + at) == byte) at++;
    return at < size && cs_readable(start + at) ? at : size;
}

static size_t poisoned_size(const struct cs_block *block) {
    return CS_MIN(block->size, (size_t)MOST_POISON);
}

/* A long overflow also reaches the front canary of the next block, so the rear one is
 * checked first. */
static bool has_damaged_canary(const struct cs_block *block, struct cs_misuse *misuse) {
    struct canaries canaries = canaries_of(block);
    uintptr_t end = block->start + block->size, front = block->start - canaries.front;
    size_t offset = first_other(end, canaries.rear, CS_CANARY_BYTE);
    if (offset < canaries.rear) {
        *misuse = (struct cs_misuse){CS_OVERFLOW, end + offset, .block = *block};
        return true;
    }
    if (!canaries.front) return false;
    offset = first_other(front, canaries.front - CS_WORD, CS_CANARY_BYTE);
    if (offset == canaries.front - CS_WORD) {
        uintptr_t changed = cs_peek(front + offset) ^ last_front_word(block);
        if (CS_LIKELY(!changed) || !cs_readable(front + offset)) return false;
        offset += (size_t)__builtin_ctzll(changed) / 8;
    }
    *misuse = (struct cs_misuse){CS_UNDERFLOW, front + offset, .block = *block};
    return true;
}

bool cs_checked_is_damaged(const struct cs_block *block, struct cs_misuse *misuse) {
    if (block->state == CS_BLOCK_LIVE) return has_damaged_canary(block, misuse);
    /* A release poisons the first byte of the front canary last. If that is not yet poison, a
     * thread was halted while it freed the block, and the content proves nothing. */
    if (is_guarded(block) || cs_peek8(block->start - USUAL_ALIGNMENT) != CS_POISON_BYTE)
        return false;
    size_t offset = first_other(block->start, poisoned_size(block), CS_POISON_BYTE);
    if (offset == poisoned_size(block)) return false;
    *misuse = (struct cs_misuse){CS_USE_AFTER_FREE, block->start + offset, .block = *block};
    return true;
}

static void die_of(struct cs_misuse *misuse) {
    if (!cs_heap_has(CS_JUDGES_FREES)) return;
    misuse->fatal = true;
    cs_misuse_note(misuse);
}

/* A long overflow runs on through the blocks above it, which may well be freed first. */
static void blame_blocks_below(struct cs_misuse *misuse) {
    /* Neighbours are separated only by two canaries and the allocator's header and rounding. */
    enum { WIDEST_GAP = 128 };
    struct cs_misuse earlier;
    while (!is_guarded(&misuse->block) &&
           cs_peek8(misuse->block.start - USUAL_ALIGNMENT) != CS_CANARY_BYTE) {
        struct cs_block below = cs_blocks_below(misuse->block.start - 1);
        if (!below.layout || misuse->block.start - below.start - below.size > WIDEST_GAP ||
            below.state != CS_BLOCK_LIVE || !has_damaged_canary(&below, &earlier) ||
            earlier.kind != CS_OVERFLOW)
            return;
        *misuse = earlier;
    }
}

/* Returns whether the canaries are whole. */
static bool check_at_release(const struct cs_block *block) {
    struct cs_misuse misuse;
    if (!has_damaged_canary(block, &misuse)) return true;
    misuse.block.state = CS_BLOCK_HELD;
    blame_blocks_below(&misuse);
    die_of(&misuse);
    return false;
}

void cs_checked_discard(const struct cs_block *block) {
    if (is_guarded(block)) {
        cs_guard_close(block);
        cs_guard_reuse(block);
    } else {
        cs_release_plain(base_of(block));
    }
}

void *cs_checked_remove(const struct cs_block *block) {
    return memmove(base_of(block), (void *)block->start, block->size);
}

static void let_go(uintptr_t start) {
    struct cs_block block = cs_blocks_let_go(start);
    struct cs_misuse misuse;
    if (block.state != CS_BLOCK_HELD) return;
    if (cs_checked_is_damaged(&block, &misuse)) die_of(&misuse);
    cs_release_plain(base_of(&block));
}

/* Freed blocks wait in one of these rings before their memory is used again. There is one for each
 * range of sizes, so that a few large blocks cannot push out all the small ones. A ring holds at
 * most 64 MB. Guarded blocks have a quarantine of their own. */
static struct quarantine {
    size_t largest, length;
    void *_Atomic starts;
    _Atomic size_t count;
} quarantines[] = {
    {.largest = 256, .length = 1 << 16},
    {.largest = 4 << 10, .length = 1 << 14},
    {.largest = 64 << 10, .length = 1 << 10},
    {.largest = 4 << 20, .length = 1 << 4},
};

/* Puts a block in the ring, and returns the oldest, which must leave. That one has long dropped out
 * of the CPU's caches, so each call prefetches the block that will leave a few calls later. */
static uintptr_t hold(struct quarantine *ring, uintptr_t start) {
    enum { LOOK_AHEAD = 8, CACHE_LINE = 64 };
    _Atomic uintptr_t *starts = cs_own_table(&ring->starts, ring->length * sizeof *starts);
    if (!starts) return start;
    size_t place = ring->count++, mask = (ring->length - 1) >> cs_quarantine_halvings;
    uintptr_t soon =
        atomic_load_explicit(&starts[(place + LOOK_AHEAD) & mask], memory_order_relaxed);
    if (soon) {
        __builtin_prefetch((char *)soon - USUAL_ALIGNMENT - CS_WORD);
        __builtin_prefetch((char *)soon + CACHE_LINE - USUAL_ALIGNMENT);
        cs_blocks_prefetch(soon);
    }
    return atomic_exchange(&starts[place & mask], start);
}

/* Returns whether the allocator got anything back. This helps only under a limit on the address
 * space. Without one, the failed request was simply too large, and the quarantines are kept. */
static bool empty_quarantines(void) {
    bool any = false;
    cs_guards_read_limit();
    for (struct quarantine *ring = quarantines;
         cs_quarantine_halvings && ring < quarantines + CS_COUNT(quarantines); ring++) {
        _Atomic uintptr_t *starts = ring->starts;
        for (size_t i = 0; starts && i < ring->length; i++) {
            uintptr_t start = starts[i] ? atomic_exchange(&starts[i], 0) : 0;
            if (start) let_go(start);
            any |= start != 0;
        }
    }
    return any;
}

void cs_checked_release(const struct cs_block *block) {
    bool is_whole = check_at_release(block);
    if (is_guarded(block)) {
        cs_closed_blocks_add(block);
        return;
    }
    /* The damage may have reached the allocator's header, so the block is held for good. */
    if (!is_whole) return;
    memset((void *)block->start, CS_POISON_BYTE, poisoned_size(block));
    atomic_thread_fence(memory_order_release);
    *(char *)(block->start - USUAL_ALIGNMENT) = (char)CS_POISON_BYTE;
    struct quarantine *ring = quarantines, *end = ring + CS_COUNT(quarantines);
    while (ring < end && block->size > ring->largest) ring++;
    uintptr_t oldest = ring < end ? hold(ring, block->start) : block->start;
    if (oldest) let_go(oldest);
}

bool cs_checked_may_resize(const struct cs_block *block, size_t size) {
    return !is_guarded(block) && base_of(block) == (char *)block->start - USUAL_ALIGNMENT &&
           CS_MIN(block->size, size) > ALWAYS_MOVED && size <= PTRDIFF_MAX &&
           cs_heap_has(CS_CHECKS);
}

bool cs_checked_resize(const struct cs_block *old, struct cs_block *resized) {
    check_at_release(old);
    void *base;
    ALLOCATE(base, reallocate(base_of(old), USUAL_ALIGNMENT + resized->size + REAR_CANARY));
    if (!base) return false;
    resized->start = (uintptr_t)base + USUAL_ALIGNMENT;
    resized->layout = old->layout;
    set_canaries(resized);
    return true;
}
