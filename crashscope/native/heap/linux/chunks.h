#pragma once

#include "heap/model/system.h"

/* Whether a block here could be one with a mapping to itself. */
bool cs_may_be_mapped_chunk(uintptr_t block);

/* The end of an arena's own record; or its start, if it is not laid out as we expect. */
uintptr_t cs_arena_end(uintptr_t arena);

/* Visits the free chunks of a heap whose first chunk is at or just after `first`; none, if anything
 * in it does not add up. The few that threads keep in their caches look used. */
void cs_each_free_chunk(uintptr_t first, uintptr_t end, cs_range_visitor *visit);

/* Looks in a range of the C library's data for what the main arena knows of its free chunks. That
 * includes the last one that it split, long after the chunk has become the middle of a block. */
void cs_find_main_bins(uintptr_t start, uintptr_t end, uintptr_t heap_end, cs_range_visitor *visit);
