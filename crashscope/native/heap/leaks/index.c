#include "heap/leaks/index.h"

enum { BITS = 64, ANSWERS = 1 << 12 };

/* A cached result of cs_index_floor(). Most pointers lead to a few blocks, such as types. */
struct answer {
    uintptr_t address;
    struct cs_position position;
};

/* Adds a region's blocks in order of address. A freed block that starts inside a live one is left
 * out, because a search for an address above its start would find it and miss the live one. */
static void add_region(struct cs_block_index *index, uintptr_t base, uintptr_t *live_end) {
    static uint16_t entry_of[CS_GRANULES];
    uint64_t present[CS_GRANULES / BITS] = {0};
    const struct cs_region *table = cs_region_at(base);
    for (uint16_t i = 0; i < table->capacity; i++) {
        size_t granule = table->entries[i].packed % CS_GRANULES;
        if (!table->entries[i].packed) continue;
        present[granule / BITS] |= 1ULL << granule % BITS;
        entry_of[granule] = i;
    }
    size_t first = index->items.count;
    uint32_t *items = index->items.items;
    for (uint32_t word = 0; word < CS_COUNT(present); word++) {
        for (uint64_t bits = present[word]; bits; bits &= bits - 1) {
            uint32_t granule = word * BITS + (uint32_t)__builtin_ctzll(bits);
            struct cs_block block = cs_entry_block(&table->entries[entry_of[granule]], base);
            bool live = block.state == CS_BLOCK_LIVE;
            if (!live && (block.start < *live_end || !block.size)) continue;
            if (live) *live_end = block.start + block.size;
            if (!index->items.count) index->lowest = block.start;
            index->highest = CS_MAX(index->highest, block.start + block.size);
            items[index->items.count++] = granule << CS_ITEM_GRANULE_SHIFT |
                                          (uint32_t)entry_of[granule] << CS_ITEM_ENTRY_SHIFT |
                                          (live ? CS_UNMARKED : CS_NOT_LIVE);
        }
    }
    if (index->items.count > first)
        ((struct cs_indexed_region *)index->regions.items)[index->regions.count++] =
            (struct cs_indexed_region){base, table, first};
}

/* Moves to the next region that has a table. None has address 0. */
static bool next_region(uintptr_t *base) {
    *base += CS_REGION_SIZE;
    return *base && cs_region_next(base, UINTPTR_MAX);
}

bool cs_index_build(struct cs_block_index *index) {
    *index = (struct cs_block_index){.lowest = UINTPTR_MAX};
    size_t regions = 1, entries = 1;
    for (uintptr_t base = 0; next_region(&base);) {
        regions++;
        entries += cs_region_at(base)->capacity;
    }
    if (!cs_array_reserve(&index->regions, regions * sizeof(struct cs_indexed_region)) ||
        !cs_array_reserve(&index->answers, ANSWERS * sizeof(struct answer)) ||
        !cs_array_reserve(&index->items, entries * sizeof(uint32_t)))
        return false;
    uintptr_t live_end = 0;
    for (uintptr_t base = 0; next_region(&base);) add_region(index, base, &live_end);
    /* With this sentinel, every region's items end where those of the next begin. */
    ((struct cs_indexed_region *)index->regions.items)[index->regions.count] =
        (struct cs_indexed_region){UINTPTR_MAX, NULL, index->items.count};
    return true;
}

void cs_index_free(struct cs_block_index *index) {
    cs_array_free(&index->regions);
    cs_array_free(&index->items);
    cs_array_free(&index->answers);
}

/* Both searches are free of branches, which they would mispredict half the time. */
static struct cs_position search(const struct cs_block_index *index, uintptr_t address) {
    const struct cs_indexed_region *region = index->regions.items;
    for (size_t count = index->regions.count; count > 1; count -= count / 2)
        region += region[count / 2].base <= address ? count / 2 : 0;

    uint32_t granule = (uint32_t)CS_MIN((address - region->base) / CS_GRANULE, CS_GRANULES - 1U);
    uint32_t *item = (uint32_t *)index->items.items + region->first_item;
    if (*item >> CS_ITEM_GRANULE_SHIFT > granule) return (struct cs_position){region - 1, item - 1};
    for (size_t count = region[1].first_item - region->first_item; count > 1; count -= count / 2)
        item += item[count / 2] >> CS_ITEM_GRANULE_SHIFT <= granule ? count / 2 : 0;
    return (struct cs_position){region, item};
}

struct cs_position cs_index_floor(const struct cs_block_index *index, uintptr_t address) {
    if (address < index->lowest || !index->items.count) return (struct cs_position){NULL, NULL};
    struct answer *answer =
        (struct answer *)index->answers.items + cs_hash_mix(0, address) % ANSWERS;
    if (answer->address != address) *answer = (struct answer){address, search(index, address)};
    return answer->position;
}

bool cs_index_next(const struct cs_block_index *index, struct cs_position *position) {
    uint32_t *items = index->items.items;
    if (!position->item)
        *position = (struct cs_position){index->regions.items, items};
    else if (++position->item == items + position->region[1].first_item)
        position->region++;
    return position->item < items + index->items.count;
}
