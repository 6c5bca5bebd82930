#include "heap/leaks/roots.h"

#include "heap/leaks/marking.h"
#include "heap/track/resources.h"
#include "heap/track/tracer.h"
#include "os/modules.h"
#include "os/os.h"

/* A range that is no root or, if it is the allocator's, is one only between the blocks. */
struct exception {
    uintptr_t start, end;
    bool is_allocators;
};

static struct cs_array exceptions;
static bool freed_objects_known;

static void add_exception(struct exception exception) {
    struct exception *added = cs_array_add(&exceptions, sizeof exception);
    if (added)
        *added = exception;
    else
        cs_marking.failed = true;
}

static void leave_out(uintptr_t start, uintptr_t end) {
    add_exception((struct exception){start, end, false});
}

static void add_allocator_range(uintptr_t start, uintptr_t end) {
    add_exception((struct exception){start, end, true});
}

static void add_module_of(uintptr_t address, cs_range_visitor *add) {
    struct cs_module module;
    if (cs_module_at(address, &module)) add(module.start, module.end);
}

/* A handler of the program may be running on the signal stack. */
static void leave_out_thread(struct cs_thread *thread, const struct cs_thread_view *views,
                             size_t count) {
    uintptr_t start = (uintptr_t)cs_thread_signal_stack(thread), live = (uintptr_t)thread;
    for (const struct cs_thread_view *view = views; view < views + count; view++)
        if (cs_within(view->registers.value[CS_REGISTER_SP], start, live)) live = start;
    leave_out(start, live);
    leave_out((uintptr_t)thread, (uintptr_t)(thread + 1));
}

static bool starts_earlier(const void *a, const void *b) {
    return ((const struct exception *)a)->start < ((const struct exception *)b)->start;
}

static void list_exceptions(const struct cs_thread_view *threads, size_t count, bool followed) {
    exceptions.count = 0;
    add_module_of((uintptr_t)cs_mark_from_roots, leave_out);
    add_module_of((uintptr_t)cs_allocator.allocate, add_allocator_range);
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next)
        leave_out_thread(thread, threads, count);
    cs_os_each_dead_stack(threads, count, leave_out);
    /* Unless every call is ours, even new memory may hold blocks that we have not seen. */
    cs_os_each_allocator_range(add_allocator_range,
                               cs_os_interposed() ? leave_out : add_allocator_range);
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        if (followed && mapping->holds_objects) leave_out(mapping->start, mapping->end);
    /* This list is itself in our memory, and must not move while that is listed. */
    cs_array_reserve(&exceptions, (exceptions.count + CS_OWN_RANGES) * sizeof(struct exception));
    cs_own_each(leave_out);
    cs_sort(exceptions.items, exceptions.count, sizeof(struct exception), starts_earlier);
}

/* Other memory may since have been mapped where a large block was freed. Only Python's allocator
 * unmaps through our hooks, which forget its blocks. */
static bool is_no_root(const struct cs_block *block) {
    if (block->state != CS_BLOCK_FREED) return true;
    return block->family == CS_FAMILY_PYTHON && !block->layout ? freed_objects_known
                                                               : cs_marking.in_allocator;
}

static void mark_between_blocks(uintptr_t start, uintptr_t end) {
    struct cs_position at = cs_index_floor(&cs_marking.index, start);
    for (bool more = at.item || cs_index_next(&cs_marking.index, &at); more && start < end;
         more = cs_index_next(&cs_marking.index, &at)) {
        struct cs_block block = cs_block_at(at);
        if (block.start >= end) break;
        if (!is_no_root(&block)) continue;
        cs_mark_from_range(start, block.start);
        start = CS_MAX(start, block.start + block.size);
    }
    cs_mark_from_range(start, end);
}

static void mark_from_part(const struct cs_mapping *mapping, uintptr_t start, uintptr_t end,
                           bool in_allocator) {
    cs_marking.in_allocator = in_allocator;
    if (start < end) cs_os_each_written_range(mapping, start, end, mark_between_blocks);
    cs_marking.in_allocator = false;
}

static void mark_from_mappings(void) {
    const struct exception *next = exceptions.items, *last = next + exceptions.count;
    for (const struct cs_mapping *mapping = cs_mappings; mapping < cs_mappings + cs_mapping_count;
         mapping++) {
        if (mapping->access[0] != 'r') continue;
        while (next < last && next->end <= mapping->start) next++;
        uintptr_t at = mapping->start;
        for (const struct exception *each = next; each < last && each->start < mapping->end;
             each++) {
            uintptr_t start = CS_MAX(at, each->start), end = CS_MIN(each->end, mapping->end);
            if (end <= start) continue;
            mark_from_part(mapping, at, start, false);
            if (each->is_allocators) mark_from_part(mapping, start, end, true);
            at = end;
        }
        mark_from_part(mapping, at, mapping->end, false);
    }
}

/* What the library holds on the program's behalf. */
static void mark_from_thread(struct cs_thread *thread) {
    const struct cs_tracer *tracer = *cs_tracer_of(thread);
    cs_mark_from_pointer((uintptr_t)thread->start.argument);
    if (!tracer || !tracer->moving_block.start) return;
    struct cs_extent from = tracer->moving_block, to = tracer->last_block;
    cs_mark_from_range(from.start, from.start + from.size);
    cs_mark_from_range(to.start, to.start + to.size);
}

void cs_mark_from_roots(const struct cs_thread_view *threads, size_t count, bool objects_followed) {
    freed_objects_known = objects_followed;
    list_exceptions(threads, count, objects_followed);
    for (const struct cs_thread_view *view = threads; view < threads + count; view++)
        for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
            if (view->registers.known >> i & 1) cs_mark_from_pointer(view->registers.value[i]);
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next)
        mark_from_thread(thread);
    mark_from_mappings();
    cs_array_free(&exceptions);
}
