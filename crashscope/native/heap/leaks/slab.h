/* A row of equal blocks, of which the free ones are linked through their first words: a pool of
 * pymalloc, or a page of mimalloc. */
#pragma once

#include "base/base.h"

enum { CS_MOST_SLAB_BLOCKS = 8192 };

struct cs_slab {
    uintptr_t first;
    size_t block_size, blocks, free_blocks;
    uint8_t is_free[CS_MOST_SLAB_BLOCKS / 8]; /* a bit for each */
};

typedef void cs_slab_visitor(const struct cs_slab *slab, uintptr_t start, uintptr_t end);

/* Starts with every block in use. False if there cannot be such a slab. */
bool cs_slab_start(struct cs_slab *slab, uintptr_t first, size_t block_size, size_t blocks);

/* False if a link leads to anything but a block that is not yet known to be free. */
bool cs_slab_add_free_list(struct cs_slab *slab, uintptr_t head);

/* Visits the blocks in use, as far as they are between `start` and `end`. */
void cs_slab_each_used(const struct cs_slab *slab, uintptr_t start, uintptr_t end,
                       cs_slab_visitor *visit);
