/* Which block an address is in, and which addresses a search has seen.
 *
 * Unlike the leak scan's index, this takes no lock and stays safe to use while the program runs. An
 * answer may then be out of date. */
#pragma once

#include "heap/model/block.h"
#include "heap/tables/totals.h"

/* Start from a zeroed one. */
struct cs_atlas {
    struct cs_array large_starts; /* in order of address */
    struct cs_totals regions;     /* a sum's note is its place in `seen`, counted from 1 */
    struct cs_array seen;         /* a bitmap for each of those */
};

void cs_atlas_build(struct cs_atlas *atlas);
void cs_atlas_free(struct cs_atlas *atlas);

/* The live block that starts at the address; and the one that holds it. False if there is none. */
bool cs_atlas_block_at(uintptr_t address, struct cs_block *block);
bool cs_atlas_block_around(const struct cs_atlas *atlas, uintptr_t address, struct cs_block *block);

/* Notes the address as seen. False if it was already, or if memory is exhausted. */
bool cs_atlas_see(struct cs_atlas *atlas, uintptr_t address);
