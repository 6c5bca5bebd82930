/* Keeps a snapshot while the process is near a limit on its memory, since the kernel's kill gives
 * no warning. It has no thread: the program's own allocations drive it. */
#pragma once

#include "arch.h"

/* `before_first_dump` must see to it that the snapshot is removed however the process ends. */
void cs_memory_watch_start(void (*before_first_dump)(void));

/* A limit on this process's resident memory, in place of the system's; 0 for none. */
void cs_memory_watch_set_limit(uint64_t bytes);

/* Looks at the memory if the heap has grown enough, or enough time has passed. The thread's
 * activity must be CS_IN_LIBRARY. The arguments are those of cs_after_sample. */
void cs_memory_watch_step(uint64_t new_bytes, const struct cs_caller *caller);

/* The program has mapped this much private memory, as an allocator of its own does. With
 * `is_reserved` it has told the system that it may not use it all. */
void cs_memory_watch_mapping(size_t size, bool is_reserved, struct cs_caller caller);
