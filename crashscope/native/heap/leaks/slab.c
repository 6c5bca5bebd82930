#include "heap/leaks/slab.h"

#include "target/memory.h"

static bool is_free(const struct cs_slab *slab, size_t index) {
    return slab->is_free[index / 8] >> index % 8 & 1;
}

bool cs_slab_start(struct cs_slab *slab, uintptr_t first, size_t block_size, size_t blocks) {
    if (!block_size || blocks > CS_MOST_SLAB_BLOCKS) return false;
    slab->first = first;
    slab->block_size = block_size;
    slab->blocks = blocks;
    slab->free_blocks = 0;
    memset(slab->is_free, 0, (blocks + 7) / 8);
    return true;
}

bool cs_slab_add_free_list(struct cs_slab *slab, uintptr_t head) {
    for (uintptr_t block = head; block; block = cs_peek(block), slab->free_blocks++) {
        size_t offset = block - slab->first, index = offset / slab->block_size;
        if (offset % slab->block_size || index >= slab->blocks || is_free(slab, index))
            return false;
        slab->is_free[index / 8] |= (uint8_t)(1U << index % 8);
    }
    return true;
}

void cs_slab_each_used(const struct cs_slab *slab, uintptr_t start, uintptr_t end,
                       cs_slab_visitor *visit) {
    for (size_t i = 0; i < slab->blocks; i++) {
        if (is_free(slab, i)) continue;
        uintptr_t from = CS_MAX(slab->first + i * slab->block_size, start);
        while (i + 1 < slab->blocks && !is_free(slab, i + 1)) i++;
        uintptr_t to = CS_MIN(slab->first + (i + 1) * slab->block_size, end);
        if (from < to) visit(slab, from, to);
    }
}
