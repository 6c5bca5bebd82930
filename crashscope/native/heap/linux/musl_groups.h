/* The allocator of musl 1.2.1 and later. It cuts a group into as many as 32 equal slots, and keeps
 * a record of each group apart from it. Only the first function is unsafe in a signal handler. */
#pragma once

#include "heap/model/system.h"

/* Whether cs_allocator is that allocator. The others need this to have been true. */
bool cs_musl_groups_find(void);

bool cs_musl_is_live_block(uintptr_t address);

/* May miss those of groups that are older than cs_musl_groups_find(). */
void cs_musl_each_free_slot(cs_range_visitor *visit);
