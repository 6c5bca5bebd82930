/* Writing tracked stacks into a dump. Each returns the ID there, or 0 if the dump has no room. */
#pragma once

#include "heap/model/block.h"

uint32_t cs_write_tracked_stack(cs_stack_id stack);

/* Only the frames that make up the stack's site. */
uint32_t cs_write_site_frames(cs_stack_id stack);

/* Adds the field unless the ID is 0. */
void cs_field_stack(const char *key, uint32_t id);

/* The fields `bytes` and `blocks`. */
void cs_field_totals(uint64_t bytes, uint64_t blocks);
