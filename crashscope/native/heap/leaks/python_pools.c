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

struct pool {
    size_t block_size, blocks;
    bool is_free[POOL_SIZE / ALIGNMENT];
};

/* It counts as a pool only if its sizes, its count and its whole free list agree. */
static bool read_pool(uintptr_t start, struct pool *pool) {
    struct header header;
    if (cs_peek_bytes(&header, start, sizeof header) != sizeof header ||
        header.size_class >= LARGEST_BLOCK / ALIGNMENT)
        return false;
    size_t size = pool->block_size = (header.size_class + 1) * (size_t)ALIGNMENT;
    if (header.last_offset != POOL_SIZE - size || header.untouched_offset > POOL_SIZE ||
        header.untouched_offset < FIRST_OFFSET || (header.untouched_offset - FIRST_OFFSET) % size)
        return false;
    size_t used = pool->blocks = (header.untouched_offset - FIRST_OFFSET) / size;
    memset(pool->is_free, 0, pool->blocks);
    for (uintptr_t block = header.first_free; block; block = cs_peek(block), used--) {
        uintptr_t offset = block - start - FIRST_OFFSET;
        if (offset % size || offset / size >= pool->blocks || pool->is_free[offset / size])
            return false;
        pool->is_free[offset / size] = true;
    }
    return used == (uint32_t)header.used_blocks;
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

void cs_python_split_pools(uintptr_t start, uintptr_t end, cs_range_visitor *used,
                           cs_range_visitor *rest) {
    struct pool pool;
    for (uintptr_t at = start & -(uintptr_t)POOL_SIZE; cs_python.frames_known && at && at < end;
         at += POOL_SIZE) {
        if (!read_pool(at, &pool)) continue;
        if (start < at) rest(start, at);
        for (size_t i = 0; i < pool.blocks; i++) {
            uintptr_t first = at + FIRST_OFFSET + i * pool.block_size;
            if (pool.is_free[i]) continue;
            while (i + 1 < pool.blocks && !pool.is_free[i + 1]) i++;
            uintptr_t last = CS_MIN(at + FIRST_OFFSET + (i + 1) * pool.block_size, end);
            if (CS_MAX(first, start) < last) used(CS_MAX(first, start), last);
        }
        start = at + POOL_SIZE;
    }
    if (start < end) rest(start, end);
}
