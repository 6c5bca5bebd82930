/* How blocks.h stores blocks. The address space is cut into regions, and each has a small hash
 * table of the blocks that start in it. So neighbours share cache lines, a table grows without a
 * pause, and threads, whose allocators keep them in regions of their own, do not meet. */
#pragma once

#include "heap/model/block.h"
#include "os/lock.h"

enum {
    CS_REGION_SIZE = 1 << 16,
    CS_GRANULE = 8, /* every block but a guarded one starts at a multiple */
    CS_GRANULES = CS_REGION_SIZE / CS_GRANULE,
    CS_REGIONS_A_LEAF = 1 << 16,
    CS_LEAVES = CS_WORD == 8 ? 1 << 16 : 1, /* for addresses of 48 bits */
    CS_STRIPES = 512, /* locks; so many that two threads seldom want the same one */
};

/* From its lowest bit, `packed` has the granule, state, family, layout, `is_aligned_new` and size.
 * 0 is unused. A guarded block's distance from the start of its granule is added to its layout. */
struct cs_block_entry {
    uint64_t packed;
    uint32_t allocated, checkpoint_or_freed;
};

enum {
    CS_STATE_SHIFT = 13,
    CS_FAMILY_SHIFT = 15,
    CS_LAYOUT_SHIFT = 17,
    CS_ALIGNED_SHIFT = 22,
    CS_SIZE_SHIFT = 23
};

struct cs_region {
    uint16_t capacity, room; /* `room` more entries may be used */
    uint16_t size_class;     /* which gives its capacity */
    struct cs_region *next_spare;
    _Alignas(16) struct cs_block_entry entries[];
};

typedef struct cs_region *_Atomic cs_region_slot;

/* A table of CS_LEAVES pointers, each to a table of slots. All are mapped at their first use. */
extern void *_Atomic cs_region_leaves __attribute__((visibility("hidden")));

extern struct cs_stripe {
    _Alignas(64) cs_lock lock;
} cs_stripes[CS_STRIPES];

/* Protects the region of this address. Allocators give threads heaps that are far apart, by a power
 * of two, so the high bits must count. */
CS_INLINE cs_lock *cs_region_lock(uintptr_t address) {
    return &cs_stripes[((uint32_t)(address / CS_REGION_SIZE) * 0x9e3779b1U >> 16) % CS_STRIPES]
                .lock;
}

CS_INLINE size_t cs_leaf_index(uintptr_t address) {
    return address / CS_REGION_SIZE / CS_REGIONS_A_LEAF % CS_LEAVES;
}

CS_INLINE cs_region_slot *cs_region_leaf(size_t index) {
    void *_Atomic *leaves = atomic_load_explicit(&cs_region_leaves, memory_order_acquire);
    return CS_LIKELY(leaves) ? atomic_load_explicit(&leaves[index], memory_order_acquire) : NULL;
}

CS_INLINE struct cs_region *cs_region_at(uintptr_t address) {
    cs_region_slot *leaf = cs_region_leaf(cs_leaf_index(address));
    return leaf ? atomic_load_explicit(&leaf[address / CS_REGION_SIZE % CS_REGIONS_A_LEAF],
                                       memory_order_acquire)
                : NULL;
}

CS_INLINE uint32_t cs_granule_of(uintptr_t address) { return address / CS_GRANULE % CS_GRANULES; }

CS_INLINE enum cs_block_state cs_entry_state(const struct cs_block_entry *entry) {
    return entry->packed >> CS_STATE_SHIFT & 3;
}

CS_INLINE size_t cs_region_home(const struct cs_region *region, uint32_t granule) {
    return (size_t)((uint64_t)(granule * 0x9e3779b1U) * region->capacity >> 32);
}

/* The granule's entry, or the unused one where it belongs. */
CS_INLINE struct cs_block_entry *cs_region_entry(struct cs_region *region, uint32_t granule) {
    size_t index = cs_region_home(region, granule);
    for (;; index = index + 1 == region->capacity ? 0 : index + 1) {
        struct cs_block_entry *entry = &region->entries[index];
        if (entry->packed % CS_GRANULES == granule || !entry->packed) return entry;
    }
}

CS_INLINE struct cs_block_entry cs_entry_from(const struct cs_block *block) {
    uintptr_t layout = block->layout ? block->layout + block->start % CS_GRANULE : 0;
    return (struct cs_block_entry){cs_granule_of(block->start) | block->state << CS_STATE_SHIFT |
                                       block->family << CS_FAMILY_SHIFT |
                                       layout << CS_LAYOUT_SHIFT |
                                       (unsigned)block->is_aligned_new << CS_ALIGNED_SHIFT |
                                       (uint64_t)block->size << CS_SIZE_SHIFT,
                                   block->allocated, block->checkpoint};
}

/* `address` is any in the entry's region. */
CS_INLINE struct cs_block cs_entry_block(const struct cs_block_entry *entry, uintptr_t address) {
    uint64_t packed = entry->packed;
    unsigned stored = packed >> CS_LAYOUT_SHIFT & 31,
             layout = CS_MIN(stored, (unsigned)CS_LAYOUT_GUARDED);
    return (struct cs_block){.start = (address & -(uintptr_t)CS_REGION_SIZE) +
                                      (uintptr_t)(packed % CS_GRANULES) * CS_GRANULE + stored -
                                      layout,
                             .size = (size_t)(packed >> CS_SIZE_SHIFT),
                             .state = packed >> CS_STATE_SHIFT & 3,
                             .family = packed >> CS_FAMILY_SHIFT & 3,
                             .layout = layout,
                             .is_aligned_new = packed >> CS_ALIGNED_SHIFT & 1,
                             .allocated = entry->allocated,
                             .checkpoint = entry->checkpoint_or_freed};
}

CS_INLINE void cs_entry_set_state(struct cs_block_entry *entry, enum cs_block_state state) {
    entry->packed = (entry->packed & ~(3ULL << CS_STATE_SHIFT)) | state << CS_STATE_SHIFT;
}

/* With its lock held, gives the address's region room for one more entry. NULL on failure. */
struct cs_region *cs_region_renew(uintptr_t address);

/* Moves to the start of the first region, from the address's own on, that has a table. False if
 * none starts below `end`. */
bool cs_region_next(uintptr_t *address, uintptr_t end);

/* Freed blocks that had to make room are remembered for a while longer. */
bool cs_regions_recall(uintptr_t address, struct cs_block *block);
void cs_regions_forget_freed(void);
