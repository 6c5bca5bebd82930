/* Putting stacks into a dump: begin one, add its frames from the innermost, and write it. */
#pragma once

#include "cpython/threads.h"
#include "heap/stacks/locations.h"
#include "unwind/walk.h"

void cs_stacks_start(void);

void cs_stack_begin(void);

/* For frames that a hook stored with cs_step(), when cs_unload_count had this value. */
void cs_stack_add_stored(uintptr_t return_address, uint32_t unload_count);
void cs_stack_add_location(cs_location location);

/* For a Python frame that is on no thread's stack. */
void cs_stack_add_code(uintptr_t code, uint32_t line);

/* Adds a thread's whole stack, with its Python frames among the native ones. With NULL for the walk
 * it adds only the Python frames. */
void cs_stack_add_walk(struct cs_walk *walk, uint32_t thread_id);

/* Says that the stored frames include the outermost. Otherwise such a stack is marked as cut
 * short. */
void cs_stack_reached_root(void);

/* Returns the stack's ID, or 0 if the dump has no room. It is shortened to take about `budget`
 * characters, with what it refers to. An equal stack is written only once. */
uint32_t cs_stack_write(size_t budget);
