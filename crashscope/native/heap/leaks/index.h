/* The blocks in order of address, each with a mark, in four bytes a block. It is valid while the
 * blocks are frozen. */
#pragma once

#include "heap/tables/regions.h"
#include "os/memory.h"

enum cs_mark { CS_UNMARKED, CS_REACHED, CS_LOST_DIRECTLY, CS_LOST_INDIRECTLY, CS_NOT_LIVE };

struct cs_block_index {
    struct cs_array regions, items, answers;
    uintptr_t lowest, highest; /* no block lies outside */
};

struct cs_indexed_region {
    uintptr_t base;
    const struct cs_region *table;
    size_t first_item;
};

struct cs_position {
    const struct cs_indexed_region *region;
    uint32_t *item; /* from its lowest bit: the mark, the entry's place in the table, the granule */
};

enum { CS_MARK_MASK = 7, CS_ITEM_ENTRY_SHIFT = 3, CS_ITEM_GRANULE_SHIFT = 19 };

/* False if memory is exhausted. */
bool cs_index_build(struct cs_block_index *index);
void cs_index_free(struct cs_block_index *index);

/* The last block that starts at or below the address; its `item` is NULL if there is none. */
struct cs_position cs_index_floor(const struct cs_block_index *index, uintptr_t address);

/* Moves to the next block or, from a zeroed position, to the first. False after the last. */
bool cs_index_next(const struct cs_block_index *index, struct cs_position *position);

CS_INLINE struct cs_block cs_block_at(struct cs_position position) {
    uint16_t entry = (uint16_t)(*position.item >> CS_ITEM_ENTRY_SHIFT);
    return cs_entry_block(&position.region->table->entries[entry], position.region->base);
}

/* The block's start, rounded down to a granule. It reads only the index, and so is quick. */
CS_INLINE uintptr_t cs_granule_at(struct cs_position position) {
    return position.region->base +
           (uintptr_t)(*position.item >> CS_ITEM_GRANULE_SHIFT) * CS_GRANULE;
}

CS_INLINE enum cs_mark cs_mark_at(struct cs_position position) {
    return *position.item & CS_MARK_MASK;
}

CS_INLINE void cs_set_mark(struct cs_position position, enum cs_mark mark) {
    *position.item = (*position.item & ~(uint32_t)CS_MARK_MASK) | mark;
}
