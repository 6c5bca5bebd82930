/* The program's own mappings in a leak scan. One is lost if nothing points into it, and it holds no
 * live block. The tracked mappings must be held, and the index of blocks built. */
#pragma once

#include "heap/profile/profile.h"

/* Before the first pass, and before the second. */
void cs_unmark_mappings(void);
void cs_suspect_lost_mappings(const struct cs_profile *profile);

/* After each pass. */
void cs_sum_lost_mappings(struct cs_profile *profile);

/* After the first pass: fills in `mapped_bytes` and `mapped_by`. An allocator or a pool that we
 * cannot see into shows as mappings that are in use but hold no block. */
void cs_measure_unseen_memory(struct cs_profile *profile);
