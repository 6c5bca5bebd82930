/* Which block an address is in, and which addresses a search has visited.
 *
 * Unlike the leak scan's index, this takes no lock and stays safe to use while the program runs. An
 * answer may then be out of date. */
#pragma once

#include "heap/model/block.h"
#include "heap/tables/totals.h"

/* Start from a zeroed one. */
struct cs_block_map {
    struct cs_array large_starts; /* in order of address */
    struct cs_totals regions;     /* a sum's note is its place in `seen`, counted from 1 */
    struct cs_array seen;         /* a bitmap for each of those */
};

void cs_block_map_build(struct cs_block_map *map);
void cs_block_map_free(struct cs_block_map *map);

/* The live block that starts at the address; and the one that holds it. False if there is none. */
bool cs_live_block_at(uintptr_t address, struct cs_block *block);
bool cs_live_block_around(const struct cs_block_map *map, uintptr_t address,
                          struct cs_block *block);

/* Marks the address as visited. False if it was already, or if memory is exhausted. */
bool cs_block_map_visit(struct cs_block_map *map, uintptr_t address);
