/* How often each site has allocated. */
#pragma once

#include "heap/tables/totals.h"

/* A sum's `bytes` are its site's calls, so that ranking puts the busiest first, and its note is one
 * of the site's stacks. Python's imports are left out. Returns the calls of all sites. */
uint64_t cs_sum_calls_by_site(struct cs_totals *sites);
