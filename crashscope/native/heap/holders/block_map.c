#include "heap/holders/block_map.h"

#include "heap/tables/blocks.h"

/* The block table finds a block only by its start. That of a small one is found by trying the
 * addresses below, and the large ones, which are few, are listed. */
enum { LARGE = 256, BITMAP_SIZE = CS_GRANULES / 8 };

/* Regions come in order of address, so a block is never far from its place. */
static void list_if_large(const struct cs_block *block, void *state) {
    struct cs_array *list = state;
    if (block->size < LARGE || block->state != CS_BLOCK_LIVE) return;
    uintptr_t *place = cs_array_add(list, sizeof *place);
    if (!place) return;
    for (; place > (uintptr_t *)list->items && place[-1] > block->start; place--)
        *place = place[-1];
    *place = block->start;
}

void cs_block_map_build(struct cs_block_map *map) {
    cs_blocks_each(list_if_large, &map->large_starts, false);
}

void cs_block_map_free(struct cs_block_map *map) {
    cs_array_free(&map->large_starts);
    cs_totals_free(&map->regions);
    cs_array_free(&map->seen);
}

bool cs_live_block_at(uintptr_t address, struct cs_block *block) {
    struct cs_region *region = address % CS_GRANULE ? NULL : cs_region_at(address);
    if (!region) return false;
    *block = cs_entry_block(cs_region_entry(region, cs_granule_of(address)), address);
    return block->state == CS_BLOCK_LIVE && block->start == address;
}

bool cs_live_block_around(const struct cs_block_map *map, uintptr_t address,
                          struct cs_block *block) {
    uintptr_t start = address - address % CS_GRANULE;
    if (cs_region_at(address) || cs_region_at(address - LARGE))
        for (uintptr_t back = 0; back < LARGE; back += CS_GRANULE)
            if (cs_live_block_at(start - back, block)) return cs_block_holds(block, address);
    const uintptr_t *large = map->large_starts.items;
    if (!map->large_starts.count || address < *large) return false;
    for (size_t count = map->large_starts.count; count > 1; count -= count / 2)
        large += large[count / 2] <= address ? count / 2 : 0;
    return cs_live_block_at(*large, block) && cs_block_holds(block, address);
}

bool cs_block_map_visit(struct cs_block_map *map, uintptr_t address) {
    struct cs_sum *region = cs_totals_add(&map->regions, address / CS_REGION_SIZE, 0, 0);
    if (!region || (!region->note && !cs_array_add(&map->seen, BITMAP_SIZE))) return false;
    if (!region->note) region->note = (uint32_t)map->seen.count;
    uint32_t granule = cs_granule_of(address);
    uint8_t *byte = (uint8_t *)map->seen.items + (size_t)(region->note - 1) * BITMAP_SIZE;
    uint8_t bit = (uint8_t)(1 << granule % 8);
    if (byte[granule / 8] & bit) return false;
    byte[granule / 8] |= bit;
    return true;
}
