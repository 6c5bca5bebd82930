/* The program's own mappings, with the stacks that made them. */
#pragma once

#include "arch.h"
#include "heap/model/block.h"
#include "heap/model/system.h"
#include "os/memory.h"

struct cs_tracked_mapping {
    uintptr_t start, end;
    cs_stack_id stack; /* that made it; 0 if it is never to be reported as lost */
    cs_stack_id maker; /* the same; 0 unless its pages are anonymous and no part of the heap */
    uint32_t checkpoint;
    uint8_t linked_allocator; /* that made it; see linked_allocators.h */
    bool holds_objects;       /* Python's allocator cuts its blocks from it */
    bool reached;             /* for the leak scan */
};

enum cs_mapping_trait {
    CS_MAPPING_PLACED = 1 << 0, /* its owner may find it with no pointer, as by having chosen it */
    CS_MAPPING_ANONYMOUS = 1 << 1,
    CS_MAPPING_SHARED = 1 << 2,
};

void cs_track_mapping(uintptr_t start, size_t size, unsigned traits,
                      const struct cs_caller *caller);
void cs_track_unmapping(uintptr_t start, size_t size);
void cs_track_remapping(uintptr_t old, size_t old_size, uintptr_t start, size_t size,
                        const struct cs_caller *caller);

/* Adds those that have a maker, from the highest address down. Measuring them may take long, and
 * the program must be free to map and fork meanwhile. False if the call is nested. */
bool cs_copy_measured_mappings(struct cs_array *copies);

/* Keeps the mappings as they are. False if the call is nested. */
bool cs_tracked_mappings_hold(void);
void cs_tracked_mappings_release(void);

/* While they are held: the next, starting from NULL; and the one that holds an address, or NULL. */
bool cs_tracked_mapping_next(struct cs_tracked_mapping **mapping);
struct cs_tracked_mapping *cs_tracked_mapping_at(uintptr_t address);

void cs_tracked_mappings_forget(void);
