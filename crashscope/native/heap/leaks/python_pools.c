#include "heap/leaks/python_pools.h"

#include "cpython/interpreter.h"

enum {
    POOL_SIZE = CS_WORD == 8 ? 16 << 10 : 4 << 10,
    ALIGNMENT = 2 * CS_WORD,
    LARGEST_BLOCK = 512,
};

/* CPython's `struct pool_header`, which is the same from 3.10 to 3.15. */
struct header {
    uintptr_t used_blocks, first_free, next_pool, previous_pool;
    uint32_t arena, size_class, untouched_offset, last_offset;
};

enum { FIRST_OFFSET = (sizeof(struct header) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT };

/* It counts as a pool only if its sizes, its count and its whole free list agree. */
static bool read_pool(uintptr_t start, struct cs_slab *pool) {
    struct header header;
    if (cs_peek_bytes(&header, start, sizeof header) != sizeof header ||
        header.size_class >= LARGEST_BLOCK / ALIGNMENT)
        return false;
    size_t size = (header.size_class + 1) * (size_t)ALIGNMENT;
    if (header.last_offset != POOL_SIZE - size || header.untouched_offset > POOL_SIZE ||
        header.untouched_offset < FIRST_OFFSET || (header.untouched_offset - FIRST_OFFSET) % size)
        return false;
    return cs_slab_start(pool, start + FIRST_OFFSET, size,
                         (header.untouched_offset - FIRST_OFFSET) / size) &&
           cs_slab_add_free_list(pool, header.first_free) &&
           pool->blocks - pool->free_blocks == (uint32_t)header.used_blocks;
}

/* A thread state has its newest chunk of frames, their top and the chunk's end in a row, and a
 * chunk has its size in its second word. */
void cs_python_find_dead_frames(cs_range_visitor *visit) {
    enum { WORDS_SEARCHED = 48 };
    uintptr_t state = cs_python.frames_known ? cs_python.this_thread_state() : 0;
    for (uintptr_t at = state; state && at < state + WORDS_SEARCHED * CS_WORD; at += CS_WORD) {
        uintptr_t chunk = cs_peek(at), top = cs_peek(at + CS_WORD), end = cs_peek(at + 2 * CS_WORD);
        if (chunk && chunk < top && top < end && cs_peek(chunk + CS_WORD) == end - chunk)
            visit(top, end);
    }
}

void cs_python_split_pools(uintptr_t start, uintptr_t end, cs_slab_visitor *used,
                           cs_range_visitor *rest) {
    struct cs_slab pool;
    for (uintptr_t at = start & -(uintptr_t)POOL_SIZE; cs_python.frames_known && at && at < end;
         at += POOL_SIZE) {
        if (!read_pool(at, &pool)) continue;
        if (start < at) rest(start, at);
        cs_slab_each_used(&pool, start, end, used);
        start = at + POOL_SIZE;
    }
    if (start < end) rest(start, end);
}
