/* The work of heap/allocation.h while blocks are tracked, or while checked blocks may be left. Each
 * function stands for the one there with the same verb. Misuse may abort. */
#pragma once

#include "heap/model/call.h"

void *cs_track_allocate(const struct cs_call *call, size_t size, size_t alignment);
void *cs_track_release(const struct cs_call *call, void *block);
void *cs_track_resize(const struct cs_call *call, void *old, size_t size);
size_t cs_track_measure(const struct cs_call *call, void *block);

/* For a block that the program may free with no call of its own, as by emptying its arena. */
void cs_track_forget(void *block);
