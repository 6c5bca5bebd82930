#include "heap/track/mappings.h"

#include "cpython/interpreter.h"
#include "heap/model/features.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/blocks.h"
#include "heap/track/linked_allocators.h"
#include "os/fork.h"

/* From the highest address down, since that is the order in which the kernel gives them out. */
static struct cs_array mappings;
static cs_lock lock;

static struct cs_tracked_mapping *mapping_at(size_t index) {
    return (struct cs_tracked_mapping *)mappings.items + index;
}

static size_t first_starting_below(uintptr_t address) {
    size_t low = 0, high = mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mapping_at(middle)->start >= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(size_t index, struct cs_tracked_mapping mapping) {
    if (!cs_array_add(&mappings, sizeof mapping)) return;
    memmove(mapping_at(index + 1), mapping_at(index),
            (mappings.count - 1 - index) * sizeof mapping);
    *mapping_at(index) = mapping;
}

/* Removes a range from the mappings. A part that is left above a hole is never reported as lost,
 * because the program may know it only by the start of the whole. */
static void cut_out(uintptr_t start, uintptr_t end, bool placed) {
    size_t index = first_starting_below(end);
    while (index < mappings.count && mapping_at(index)->end > start) {
        struct cs_tracked_mapping *mapping = mapping_at(index), above = *mapping;
        above.start = end;
        if (placed || mapping->start < start) above.stack = 0;
        if (mapping->start < start)
            mapping->end = start;
        else
            memmove(mapping, mapping + 1, (--mappings.count - index) * sizeof *mapping);
        if (above.end > end) insert(index++, above);
    }
}

static uintptr_t end_of(uintptr_t start, size_t size) {
    return (start + size + cs_os_page_size() - 1) & -cs_os_page_size();
}

/* Python's arenas and the stacks of its frames are so small, and count as the heap's. */
static bool is_pythons_own(size_t size, unsigned traits, const struct cs_caller *caller) {
    enum { LARGEST = 1 << 20 };
    return size <= LARGEST && !(traits & CS_MAPPING_SHARED) && cs_python_contains(caller->pc);
}

void cs_track_mapping(uintptr_t start, size_t size, unsigned traits,
                      const struct cs_caller *caller) {
    bool placed = traits & CS_MAPPING_PLACED;
    bool for_python = cs_local.activity == CS_IN_PYTHON_ALLOCATOR;
    bool is_measured = traits & CS_MAPPING_ANONYMOUS && !is_pythons_own(size, traits, caller);
    cs_stack_id stack = for_python || (placed && !is_measured) ? 0 : cs_stack_of_call(caller);
    struct cs_tracked_mapping mapping = {
        .start = start,
        .end = end_of(start, size),
        .stack = placed ? 0 : stack,
        .maker = is_measured ? stack : 0,
        .checkpoint = cs_heap.checkpoints,
        /* A free-threaded build also keeps other things in such memory. */
        .holds_objects = for_python && !cs_python.free_threaded};
    if (mapping.maker && !(traits & CS_MAPPING_SHARED))
        mapping.linked_allocator = (uint8_t)cs_linked_allocator_of_mapping(caller->pc, size);
    if (!cs_lock_take(&lock)) return;
    cut_out(mapping.start, mapping.end, placed);
    insert(first_starting_below(start), mapping);
    cs_lock_release(&lock);
}

static void remove_range(uintptr_t start, size_t size) {
    if (!size || !cs_lock_take(&lock)) return;
    cut_out(start, end_of(start, size), false);
    cs_lock_release(&lock);
}

void cs_track_unmapping(uintptr_t start, size_t size) {
    if (!size || start % cs_os_page_size()) return;
    cs_blocks_forget(start, end_of(start, size));
    remove_range(start, size);
}

void cs_track_remapping(uintptr_t old, size_t old_size, uintptr_t start, size_t size,
                        const struct cs_caller *caller) {
    unsigned traits = 0;
    if (cs_lock_take(&lock)) {
        const struct cs_tracked_mapping *before = cs_tracked_mapping_at(old);
        if (before && before->maker) traits = CS_MAPPING_ANONYMOUS;
        cs_lock_release(&lock);
    }
    remove_range(old, old_size);
    cs_track_mapping(start, size, traits, caller);
}

bool cs_copy_measured_mappings(struct cs_array *copies) {
    if (!cs_lock_take(&lock)) return false;
    for (struct cs_tracked_mapping *mapping = NULL, *copy; cs_tracked_mapping_next(&mapping);)
        if (mapping->maker && (copy = cs_array_add(copies, sizeof *copy))) *copy = *mapping;
    cs_lock_release(&lock);
    return true;
}

bool cs_tracked_mappings_hold(void) { return cs_lock_take(&lock); }
void cs_tracked_mappings_release(void) { cs_lock_release(&lock); }

bool cs_tracked_mapping_next(struct cs_tracked_mapping **mapping) {
    *mapping = *mapping ? *mapping + 1 : mappings.items;
    return mappings.count && *mapping < mapping_at(mappings.count);
}

struct cs_tracked_mapping *cs_tracked_mapping_at(uintptr_t address) {
    size_t index = first_starting_below(address + 1);
    return index < mappings.count && address < mapping_at(index)->end ? mapping_at(index) : NULL;
}

void cs_tracked_mappings_forget(void) {
    if (!cs_lock_take(&lock)) return;
    mappings.count = 0;
    cs_lock_release(&lock);
}

/* A thread that was left behind with the lock may have been changing them. */
static void drop_mappings(void) {
    if (lock) mappings = (struct cs_array){.items = NULL};
}
CS_AFTER_FORK(drop_mappings);
