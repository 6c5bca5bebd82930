/* The libraries of a Python program that have an allocator linked into them, as polars has jemalloc
 * and pyarrow mimalloc. We see none of its calls, but only the large mappings that it makes. Each
 * such library has a number from 1, and 0 stands for none. */
#pragma once

#include "heap/model/block.h"

enum { CS_MOST_LINKED_ALLOCATORS = 32 };

extern _Atomic unsigned cs_linked_allocator_count __attribute__((visibility("hidden")));

/* For a private, anonymous mapping that is made from this code. It may number a new library. */
unsigned cs_linked_allocator_of_mapping(uintptr_t pc, size_t size);

/* The library that a stack's innermost line of Python has called. */
unsigned cs_linked_allocator_of_stack(cs_stack_id stack);

/* For such a stack: the part up to where it enters the library. */
cs_stack_id cs_stack_into_linked_allocator(cs_stack_id stack);

/* An address in the library, and in none of its functions. */
uintptr_t cs_linked_allocator_address(unsigned number);
