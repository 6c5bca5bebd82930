#pragma once

#include "heap/system.h"

/* Visits the free chunks of a heap whose first chunk is at or just after `first`; none, if anything
 * in it does not add up. The few that threads keep in their caches look used. */
void cs_each_free_chunk(uintptr_t first, uintptr_t end, cs_range_visitor *visit);
