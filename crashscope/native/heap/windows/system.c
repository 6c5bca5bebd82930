#include "heap/model/system.h"

#include "heap/leaks/marking.h"
#include "os/windows/system.h"
#include "state/services.h"
#include "state/windows/own_threads.h"
#include "target/memory.h"
#include "target/threads.h"
#include "target/windows/threads.h"

/* Only `check` allocates on the program's behalf. */
struct cs_allocator cs_allocator;
struct cs_module cs_loader;
void cs_os_tracking_starts(void) {}

const char *cs_os_allocator_name(void) { return "windows"; }

/* It may be from before tracking began, or from a library of the system. The heap is the first
 * argument of each of its functions. */
bool cs_os_allocator_has_block(const struct cs_call *call, uintptr_t address) {
    return call->callee == CS_LEAF && HeapValidate((HANDLE)call->arguments[0], 0, (void *)address);
}

/* Before a free is judged, the heap has been asked whether it is of an unseen block. */
bool cs_os_sees_every_block(void) { return true; }

/* The hooks are beneath every malloc() that takes its blocks from a heap of the system. */
bool cs_os_malloc_is_replaced(void) { return false; }

bool cs_os_is_never_unseen_block(uintptr_t address) {
    (void)address;
    return true;
}

/* A stack goes when its thread ends. */
void cs_os_mark_this_stack(void) {}

/* Between the threads' environment blocks Wine keeps signal stacks, which hold old registers. */
static void each_gap_between_thread_blocks(cs_range_visitor *visit) {
    size_t page = cs_os_page_size();
    const struct cs_mapping *blocks = cs_mapping_at((uintptr_t)cs_teb_field(0));
    if (!blocks) return;
    uintptr_t gap = blocks->start;
    for (uintptr_t at = gap; at < blocks->end; at += page) {
        if (cs_peek(at + CS_TEB_SELF) != at && at != (uintptr_t)cs_process_block()) continue;
        visit(gap, at);
        gap = at + CS_TEB_SIZE;
    }
    visit(gap, blocks->end);
}

/* A stack that the system made has its guard page below it. */
void cs_os_each_dead_stack(const struct cs_thread_view *threads, size_t count,
                           cs_range_visitor *visit) {
    cs_each_service_stack(visit);
    each_gap_between_thread_blocks(visit);
    for (const struct cs_thread_view *view = threads; view < threads + count; view++) {
        uintptr_t sp = view->registers.value[CS_REGISTER_SP];
        const struct cs_mapping *stack = cs_mapping_at(sp);
        if (stack && stack > cs_mappings && stack[-1].end == stack->start &&
            stack[-1].access[0] == '-')
            visit(stack->start, sp);
    }
}

struct free_range {
    uintptr_t start, end;
    uint64_t hash;
};

static struct cs_array free_ranges;

static uint64_t hash_of(uintptr_t start, uintptr_t end) {
    uint64_t hash = 0;
    for (; start + CS_WORD <= end; start += CS_WORD) hash = cs_hash_mix(hash, cs_peek(start));
    return hash;
}

static void list_free_ranges(HANDLE heap) {
    enum {
        NOT_FREE = PROCESS_HEAP_REGION | PROCESS_HEAP_UNCOMMITTED_RANGE | PROCESS_HEAP_ENTRY_BUSY
    };
    if (!heap || !HeapLock(heap)) return;
    for (PROCESS_HEAP_ENTRY entry = {.lpData = NULL}; HeapWalk(heap, &entry);) {
        uintptr_t start = (uintptr_t)entry.lpData;
        const struct cs_mapping *mapping = cs_mapping_at(start);
        if (entry.wFlags & NOT_FREE || !mapping || mapping->access[0] != 'r') continue;
        uintptr_t end = CS_MIN(start + entry.cbData, mapping->end);
        struct free_range *range = cs_array_add(&free_ranges, sizeof *range);
        if (range) *range = (struct free_range){start, end, hash_of(start, end)};
    }
    HeapUnlock(heap);
}

/* Any other heap may have no lock, or be destroyed meanwhile. */
static void list_free_ranges_of_runtimes(void) {
    free_ranges.count = 0;
    list_free_ranges(GetProcessHeap());
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        HANDLE (*heap)(void) = (HANDLE(*)(void))cs_module_symbol(&module, "_get_heap_handle");
        if (heap && heap() != GetProcessHeap()) list_free_ranges(heap());
    }
}

/* Freed memory still holds its pointers, and a later block may have the address that one leads to.
 * A suspended thread may have the heap's lock. So the pass that suspends threads takes the list of
 * the pass before it, without the ranges that have been written since. */
static void each_free_range(cs_range_visitor *visit) {
    if (!cs_any_thread_is_suspended()) list_free_ranges_of_runtimes();
    const struct free_range *ranges = free_ranges.items;
    for (size_t i = 0; i < free_ranges.count; i++)
        if (hash_of(ranges[i].start, ranges[i].end) == ranges[i].hash)
            visit(ranges[i].start, ranges[i].end);
}

/* The memory of any heap, walked or not, is known by the live blocks in it. */
void cs_os_each_allocator_range(cs_range_visitor *doubtful, cs_range_visitor *known) {
    each_free_range(known);
    uintptr_t done = 0;
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&cs_marking.index, &at);) {
        struct cs_block block = cs_block_at(at);
        if (block.start < done || block.state != CS_BLOCK_LIVE || block.family == CS_FAMILY_PYTHON)
            continue;
        const struct cs_mapping *mapping = cs_mapping_at(block.start);
        if (mapping) doubtful(mapping->start, done = mapping->end);
    }
}

void cs_os_each_written_range(const struct cs_mapping *mapping, uintptr_t start, uintptr_t end,
                              cs_range_visitor *visit) {
    if (mapping->access[1] == 'w' || (mapping->access[3] == 'p' && !*mapping->path))
        visit(start, end);
}
