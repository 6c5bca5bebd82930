/* Works out which lines the resident memory in the program's own mappings counts for.
 *
 * Most mappings count for the stack that made them. That would tell nothing about a linked
 * allocator, which maps a gigabyte at once and fills it over the whole run. So there each piece
 * counts for the line of Python that was using the library when the piece was first touched.
 *
 * We learn of such use from the allocations that we do see, such as that of the Python object which
 * the library returns. This is right even though the library's own threads do the work, and it
 * never blames a line that only slept meanwhile. Calls that show us nothing are left to
 * sightings.h. The result goes to heap/tables/mapped.h. */
#pragma once

#include "heap/track/linked_allocators.h"

void cs_mapped_note_use(cs_stack_id stack, unsigned allocator);

/* For each allocation of the program. */
CS_INLINE void cs_mapped_note_stack(cs_stack_id stack) {
    if (!atomic_load_explicit(&cs_linked_allocator_count, memory_order_acquire)) return;
    unsigned allocator = cs_linked_allocator_of_stack(stack);
    if (allocator) cs_mapped_note_use(stack, allocator);
}

/* Looks whether a library is in such a call. Returns whether it is worth looking again soon. */
bool cs_mapped_look_for_use(void);

/* Brings the sums up to date. */
void cs_mapped_measure(void);

void cs_mapped_forget(void);
