/* The records of a dump on where live memory was allocated: now, over time and at the peak. */
#pragma once

#include "heap/profile/profile.h"

void cs_write_tracked_sites(struct cs_profile *profile);

/* A dump that is about something else names only the few sites that could matter to it. Every stack
 * costs its reader time, so those of a small heap are left out. */
void cs_write_estimated_sites(struct cs_profile *profile, bool is_subject);
