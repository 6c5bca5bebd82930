#include "heap/leaks/roots.h"

#include "base/sort.h"
#include "heap/leaks/marking.h"
#include "heap/leaks/python_mimalloc.h"
#include "heap/leaks/python_pools.h"
#include "heap/stacks/tracer.h"
#include "heap/track/mappings.h"
#include "os/os.h"
#include "target/modules.h"

struct range {
    uintptr_t start, end;
};

/* The ranges that hold no roots, and those that belong to an allocator. In the second, only the
 * memory between known blocks is a root. */
static struct cs_array left_out, allocators;
static bool freed_objects_known;

static void add_range(struct cs_array *ranges, uintptr_t start, uintptr_t end) {
    if (start >= end) return;
    struct range *added = cs_array_add(ranges, sizeof *added);
    if (added)
        *added = (struct range){start, end};
    else
        cs_marking.failed = true;
}

static void leave_out(uintptr_t start, uintptr_t end) { add_range(&left_out, start, end); }

static void add_allocator_range(uintptr_t start, uintptr_t end) {
    add_range(&allocators, start, end);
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
    leave_out((uintptr_t)thread, (uintptr_t)cs_thread_memory_end(thread));
}

static bool starts_earlier(const void *a, const void *b) {
    return ((const struct range *)a)->start < ((const struct range *)b)->start;
}

static void list_ranges(const struct cs_thread_view *threads, size_t count, bool followed) {
    add_module_of((uintptr_t)cs_mark_from_roots, leave_out);
    add_module_of((uintptr_t)cs_allocator.allocate, add_allocator_range);
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next)
        leave_out_thread(thread, threads, count);
    cs_os_each_dead_stack(threads, count, leave_out);
    cs_python_find_dead_frames(leave_out);
    cs_os_each_allocator_range(add_allocator_range, leave_out);
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        if (followed && mapping->holds_objects) leave_out(mapping->start, mapping->end);
    /* This list is itself in our memory, and must not move while that is listed. */
    cs_array_reserve(&left_out, (left_out.count + CS_OWN_RANGES) * sizeof(struct range));
    cs_own_each(leave_out);
    cs_sort(left_out.items, left_out.count, sizeof(struct range), starts_earlier);
    cs_sort(allocators.items, allocators.count, sizeof(struct range), starts_earlier);
}

/* Whether the memory of a block can be skipped as a root. That of a live one is read only if it is
 * reached. That of a freed one is skipped only where it surely still belongs to the allocator,
 * since something else may have been mapped in its place. Python's allocator unmaps through our
 * hooks, which forget its blocks, so its freed blocks are safe to skip anywhere. */
static bool is_no_root(const struct cs_block *block) {
    if (block->state != CS_BLOCK_FREED) return true;
    return block->family == CS_FAMILY_PYTHON && !block->layout
               ? freed_objects_known
               : cs_marking.source == CS_SOURCE_ALLOCATOR;
}

/* A slab gives a live block more than was asked for, and the rest has only stale words. */
static uintptr_t end_of_block(const struct cs_block *block, const struct cs_slab *slab) {
    uintptr_t end = block->start + block->size;
    if (!slab || block->state != CS_BLOCK_LIVE || block->start < slab->first) return end;
    return end + (slab->block_size - (end - slab->first) % slab->block_size) % slab->block_size;
}

/* `slab` is the one that the range is in, or NULL. */
static void mark_between_blocks(const struct cs_slab *slab, uintptr_t start, uintptr_t end) {
    struct cs_position at = cs_index_floor(&cs_marking.index, start);
    for (bool more = at.item || cs_index_next(&cs_marking.index, &at); more && start < end;
         more = cs_index_next(&cs_marking.index, &at)) {
        struct cs_block block = cs_block_at(at);
        if (block.start >= end) break;
        if (!is_no_root(&block)) continue;
        cs_mark_from_range(start, block.start);
        start = CS_MAX(start, end_of_block(&block, slab));
    }
    cs_mark_from_range(start, end);
}

/* Calls one function for the parts of a range that a sorted list covers, and one for the rest.
 * Ranges must come in order of address; `*next` is kept between the calls. */
static void split(uintptr_t start, uintptr_t end, const struct cs_array *list, size_t *next,
                  cs_range_visitor *covered, cs_range_visitor *rest) {
    const struct range *ranges = list->items;
    for (; *next < list->count && ranges[*next].start < end; ++*next) {
        uintptr_t from = CS_MAX(start, ranges[*next].start), to = CS_MIN(end, ranges[*next].end);
        if (to <= from) continue;
        if (start < from) rest(start, from);
        covered(from, to);
        if ((start = to) == end) return;
    }
    rest(start, end);
}

static size_t next_left_out, next_allocators;

static void skip(uintptr_t start, uintptr_t end) { (void)start, (void)end; }

static void mark_from_plain(uintptr_t start, uintptr_t end) {
    mark_between_blocks(NULL, start, end);
}

static void mark_from_allocators(uintptr_t start, uintptr_t end) {
    cs_marking.source = CS_SOURCE_ALLOCATOR;
    mark_between_blocks(NULL, start, end);
    cs_marking.source = CS_SOURCE_PLAIN;
}

static void mark_from_slab(const struct cs_slab *slab, uintptr_t start, uintptr_t end) {
    cs_marking.source = CS_SOURCE_POOL;
    mark_between_blocks(slab, start, end);
    cs_marking.source = CS_SOURCE_PLAIN;
}

static void mark_outside_mimalloc(uintptr_t start, uintptr_t end) {
    cs_python_split_pools(start, end, mark_from_slab, mark_from_plain);
}

static void mark_from_others(uintptr_t start, uintptr_t end) {
    cs_mimalloc_split(start, end, mark_from_slab, mark_outside_mimalloc);
}

static void mark_from_written(uintptr_t start, uintptr_t end) {
    split(start, end, &allocators, &next_allocators, mark_from_allocators, mark_from_others);
}

static void mark_from_part(uintptr_t start, uintptr_t end) {
    cs_os_each_written_range(cs_mapping_at(start), start, end, mark_from_written);
}

static void mark_from_mappings(void) {
    next_left_out = next_allocators = 0;
    cs_mimalloc_start_pass();
    for (const struct cs_mapping *each = cs_mappings; each < cs_mappings + cs_mapping_count; each++)
        if (each->access[0] == 'r')
            split(each->start, each->end, &left_out, &next_left_out, skip, mark_from_part);
}

/* What the library holds on the program's behalf. */
static void mark_from_thread(struct cs_thread *thread) {
    const struct cs_tracer *tracer = thread->tracer;
    cs_mark_from_pointer((uintptr_t)thread->start.argument);
    if (!tracer || !tracer->moving_block.start) return;
    struct cs_extent from = tracer->moving_block, to = tracer->last_block;
    cs_mark_from_range(from.start, from.start + from.size);
    cs_mark_from_pointer(to.start);
    cs_mark_from_range(to.start, to.start + to.size);
}

void cs_mark_from_roots(const struct cs_thread_view *threads, size_t count, bool objects_followed) {
    freed_objects_known = objects_followed;
    list_ranges(threads, count, objects_followed);
    for (const struct cs_thread_view *view = threads; view < threads + count; view++)
        for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
            if (view->registers.known >> i & 1) cs_mark_from_pointer(view->registers.value[i]);
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next)
        mark_from_thread(thread);
    mark_from_mappings();
    cs_array_free(&left_out);
    cs_array_free(&allocators);
}
