/* Following Python's allocators for objects and small buffers. The raw one calls malloc(). */
#pragma once

#include "base/base.h"

/* The hooks stay for good, since another thread or allocator may come to hold pointers to them.
 * Does nothing if the process has no interpreter. `on_shutdown` is called once, after the exit
 * handlers and before the first object is torn down, with the block that is being freed. */
void cs_python_follow_allocators(void (*on_shutdown)(void *block));

/* False if the program has set allocators of its own since, and we may have missed calls. */
bool cs_python_allocators_are_hooked(void);
