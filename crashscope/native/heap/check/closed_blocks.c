#include "heap/check/closed_blocks.h"

#include "heap/check/guards.h"
#include "heap/model/features.h"
#include "heap/tables/blocks.h"
#include "os/memory.h"
#include "os/pages.h"
#include "state/settings.h"
#include "target/memory.h"

enum {
    /* Larger blocks have a queue of their own, so that a few cannot push out all the small ones. */
    LARGEST_SMALL = 64 << 10,
    MOST_SAVED = 64 << 10,
    SAVED_BYTES = CS_WORD == 8 ? 64 << 20 : 8 << 20,
};

struct closed {
    uintptr_t start;
    size_t slot_size;
    uint64_t saved_end; /* how many bytes had been saved once its own were; 0 if they are not */
};

static struct queue {
    size_t length; /* enough for the most address space in the smallest slots */
    cs_lock lock;
    void *_Atomic ring;
    uint64_t first, end, bytes;
} queues[] = {{.length = CS_WORD == 8 ? 1 << 19 : 1 << 15}, {.length = 1 << 16}};

/* A ring of bytes, in which no copy wraps: there is room for one past its end. */
static void *_Atomic saved;
static _Atomic uint64_t saved_end;

static struct queue *queue_of(const struct cs_block *block) {
    return &queues[block->size > LARGEST_SMALL];
}

static uint64_t most_bytes(const struct queue *queue) {
    static const uint64_t megabytes[2][2][2] = {
        /* For a sample of the blocks, and for all: small ones, and large ones. */
        {{16, 32}, {128, 128}},       /* with 32 bits */
        {{512, 4096}, {4096, 8192}}}; /* with 64 */
    uint64_t most = megabytes[CS_WORD == 8][cs_heap_has(CS_GUARDS_ALL)][queue - queues] << 20;
    return cs_quarantine_halvings ? CS_MIN(most, 256U << 20) >> cs_quarantine_halvings : most;
}

static size_t saved_size(const struct cs_block *block) {
    return CS_MIN(block->size, (size_t)MOST_SAVED);
}

static char *copy_of(const struct cs_block *block, uint64_t end) {
    return (char *)saved + (end - saved_size(block)) % SAVED_BYTES;
}

static uint64_t save(const struct cs_block *block) {
    if (!cs_settings.keeps_going || !cs_own_table(&saved, SAVED_BYTES + MOST_SAVED)) return 0;
    uint64_t end = atomic_fetch_add(&saved_end, saved_size(block)) + saved_size(block);
    cs_peek_bytes(copy_of(block, end), block->start, saved_size(block));
    return end;
}

/* The start of the oldest block if it must leave, else 0. The newest never must. */
static uintptr_t take_excess(struct queue *queue) {
    uint64_t count = queue->end - queue->first;
    if (count <= 1 || (queue->bytes <= most_bytes(queue) && count < queue->length)) return 0;
    const struct closed *oldest = (struct closed *)queue->ring + queue->first++ % queue->length;
    queue->bytes -= CS_MIN(queue->bytes, oldest->slot_size);
    return oldest->start;
}

static void let_go(uintptr_t start) {
    struct cs_block block = cs_blocks_let_go(start);
    if (block.state == CS_BLOCK_HELD) cs_guard_reuse(&block);
}

void cs_closed_blocks_add(const struct cs_block *block) {
    struct closed closed = {block->start, cs_guard_slot_size(block), save(block)};
    cs_guard_close(block);
    struct queue *queue = queue_of(block);
    struct closed *ring = cs_own_table(&queue->ring, queue->length * sizeof *ring);
    if (!ring || !cs_lock_take(&queue->lock)) {
        let_go(block->start);
        return;
    }
    ring[queue->end % queue->length] = closed;
    queue->end++;
    queue->bytes += closed.slot_size;
    for (uintptr_t oldest; (oldest = take_excess(queue)); cs_lock_take(&queue->lock)) {
        cs_lock_release(&queue->lock);
        let_go(oldest);
    }
    cs_lock_release(&queue->lock);
}

/* The copy is used once. After that the pages keep what the program writes. */
bool cs_closed_block_reopen(const struct cs_block *block) {
    uintptr_t page = cs_os_page_size(), first = block->start & -page;
    if (!cs_guards_breach(first, ((block->start + block->size + page - 1) & -page) - first))
        return false;
    struct queue *queue = queue_of(block);
    if (!cs_lock_take(&queue->lock)) return true;
    for (uint64_t place = queue->end; place > queue->first;) {
        struct closed *closed = (struct closed *)queue->ring + --place % queue->length;
        if (closed->start != block->start) continue;
        if (closed->saved_end && saved_end - closed->saved_end < SAVED_BYTES - MOST_SAVED)
            memcpy((void *)block->start, copy_of(block, closed->saved_end), saved_size(block));
        closed->saved_end = 0;
        break;
    }
    cs_lock_release(&queue->lock);
    return true;
}
