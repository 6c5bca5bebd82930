#include "heap/track/tracker.h"

#include "entry/python_allocators.h"
#include "heap/allocation.h"
#include "heap/check/checked_blocks.h"
#include "heap/check/misuse.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/baseline.h"
#include "heap/tables/blocks.h"
#include "target/unloaded.h"

struct cs_tracker cs_tracker;
CS_THREAD_LOCAL bool cs_inside_allocator;

static const char out_of_memory[] =
    "Tracking stopped: its memory ran out, or a signal handler allocated inside the allocator.";

void cs_tracking_stop(void) {
    enum cs_tracking mode = cs_tracking();
    cs_tracker.judges_frees = false;
    cs_tracker.mode =
        mode == CS_TRACKING_CHECK || mode == CS_TRACKING_DRAIN || cs_checked_blocks_exist()
            ? CS_TRACKING_DRAIN
            : CS_TRACKING_OFF;
}

void cs_tracking_fail(const char *sentence) {
    if (cs_tracking() < CS_TRACKING_TRACK) return;
    cs_tracker.failure = sentence;
    cs_tracking_stop();
}

CS_INLINE enum cs_family family_of(enum cs_operation operation) {
    static const uint8_t families[CS_MUNMAP + 1] = {
        [CS_NO_OPERATION] = CS_FAMILY_PYTHON,
        [CS_NEW] = CS_FAMILY_NEW,
        [CS_DELETE] = CS_FAMILY_NEW,
        [CS_NEW_ARRAY] = CS_FAMILY_NEW_ARRAY,
        [CS_DELETE_ARRAY] = CS_FAMILY_NEW_ARRAY,
    };
    return families[operation];
}

/* A call's stack, and where to record it. Without a tracer the call is our own, or nested. */
struct trace {
    struct cs_thread *thread;
    struct cs_tracer *tracer;
    cs_stack_id stack;
};

CS_INLINE struct trace trace_call(const struct cs_caller *caller, uint32_t calls) {
    struct trace trace = {.thread = cs_watched_thread()};
    if (CS_UNLIKELY(!trace.thread || cs_tracking() < CS_TRACKING_TRACK)) return trace;
    trace.thread->busy = true;
    trace.tracer = cs_tracer_for(trace.thread);
    if (CS_LIKELY(trace.tracer)) trace.stack = cs_trace(trace.tracer, caller, calls);
    trace.thread->busy = false;
    if (CS_UNLIKELY(!trace.stack)) cs_tracking_fail(out_of_memory);
    return trace;
}

cs_stack_id cs_track_stack(const struct cs_caller *caller) { return trace_call(caller, 1).stack; }

/* The record of last allocations, from the stack that has just been walked. */
CS_INLINE void record(const struct trace *trace, const struct cs_call *call, uintptr_t address,
                      size_t size, uintptr_t old_address) {
    struct cs_thread *thread = trace->thread;
    if (!call->operation || CS_UNLIKELY(!thread)) return;
    if (CS_UNLIKELY(!trace->tracer)) {
        cs_recent_add(thread, call->operation, address, size, &call->caller)->old_address =
            old_address;
        return;
    }
    struct cs_recent *recent = cs_recent_of(thread);
    /* The analysis thread makes no records, so it is no reason to read the clock. */
    uint64_t time = atomic_load_explicit(&cs_several_tracers, memory_order_relaxed)
                        ? cs_arch_ticks()
                        : recent->records[(recent->count - 1) % CS_RECENT_RECORDS].time + 1;
    struct cs_recent_record *record = &recent->records[recent->count++ % CS_RECENT_RECORDS];
    size_t top = trace->tracer->top;
    thread->busy = true;
    atomic_store_explicit(&record->operation, CS_NO_OPERATION, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(record->frames, &trace->tracer->pcs[top], sizeof record->frames);
    record->depth = (uint8_t)CS_MIN(CS_DEEPEST_STACK - top, CS_COUNT(record->frames));
    record->address = address;
    record->size = size;
    record->old_address = old_address;
    record->time = time;
    record->thread = thread->id;
    record->unload_count = atomic_load_explicit(&cs_unload_count, memory_order_relaxed);
    record->location = cs_current_location(&recent->last_location, thread->id);
    atomic_store_explicit(&record->operation, (uint8_t)call->operation, memory_order_release);
    thread->busy = false;
}

CS_INLINE struct cs_block new_block(uintptr_t start, size_t size, const struct trace *trace,
                                    const struct cs_call *call) {
    return (struct cs_block){
        .start = start,
        .size = size,
        .state = CS_BLOCK_LIVE,
        .family = family_of(call->operation),
        .allocated = trace->stack,
        .checkpoint = atomic_load_explicit(&cs_tracker.checkpoints, memory_order_relaxed)};
}

CS_INLINE bool enter(const struct cs_block *block, const struct trace *trace) {
    if (CS_LIKELY(trace->tracer)) {
        trace->tracer->last_block.start = block->start;
        trace->tracer->last_block.size = block->size;
    }
    if (CS_LIKELY(cs_blocks_add(block))) return true;
    cs_tracking_fail(out_of_memory);
    return false;
}

/* An allocator that aligns tiny blocks to less than a granule cannot be followed. */
CS_INLINE void enter_plain(void *start, size_t size, const struct trace *trace,
                           const struct cs_call *call) {
    if (CS_UNLIKELY(!start || cs_tracking() < CS_TRACKING_TRACK)) return;
    struct cs_block block = new_block((uintptr_t)start, size, trace, call);
    if (CS_LIKELY(block.start % CS_GRANULE == 0))
        enter(&block, trace);
    else
        cs_tracking_fail("Tracking stopped: the allocator does not align blocks to eight bytes.");
}

/* The pages of a larger block may never be used, and often come zeroed from the kernel. */
enum { LARGEST_PREPARED = 32 << 10 };

enum { ADDRESS_BITS = 48, RUN_WORDS = 16 };

/* Whether a run of words may have an address. Zeros, text and floats are passed over by vectors. */
CS_INLINE bool may_have_address(const uintptr_t *run) {
    typedef uint64_t pair __attribute__((vector_size(16), aligned(sizeof(uintptr_t))));
    if (CS_WORD < sizeof(uint64_t)) return true;
    pair found = {0, 0}; /* the sign is set for a word whose high bits are all zero */
#pragma GCC unroll 8
    for (size_t i = 0; i < RUN_WORDS / 2; i++)
        found |= ((((const pair *)run)[i] - (uint64_t)CS_REGION_SIZE) >> ADDRESS_BITS) - 1;
    return (found[0] | found[1]) >> 63;
}

/* Pointers that the memory held before would hide leaks. Yet a program that reads what it has not
 * written must fare as it does without us, so all other words stay, and a pointer into the heap
 * becomes another that is not NULL and may be followed. If its upper half was zero it may have been
 * a number, and becomes a smaller one. Of a large block only the allocator's own links go. */
CS_INLINE void replace_stale_pointers(void *start, size_t size) {
    enum { LINKS = 4 * CS_WORD, SMALL_NUMBER = 0xcdcd };
    static _Alignas(16) char decoy[1024];
    uintptr_t limit = (uintptr_t)start + (size <= LARGEST_PREPARED ? size : LINKS);
    uintptr_t *at = (uintptr_t *)(((uintptr_t)start + CS_WORD - 1) & -CS_WORD);
    for (uintptr_t *end = (uintptr_t *)(limit & -CS_WORD); at < end;) {
        uintptr_t *run_end = CS_MIN(at + RUN_WORDS, end);
        if (run_end == at + RUN_WORDS && !may_have_address(at)) at = run_end;
        for (; at < run_end; at++) {
            uint64_t word = *at;
            if ((word - CS_REGION_SIZE) >> ADDRESS_BITS == 0 && cs_region_at(*at))
                *at = CS_WORD == 8 && word <= UINT32_MAX ? SMALL_NUMBER : (uintptr_t)decoy;
        }
    }
}

void *cs_track_block(void *block, size_t size, const struct cs_call *call) {
    if (CS_UNLIKELY(cs_inside_allocator)) return block;
    cs_blocks_prefetch((uintptr_t)block);
    /* Python fills its smallest objects at once. */
    if (block && call->operation != CS_CALLOC && call->operation != CS_REALLOC &&
        (call->operation || size > 4 * CS_WORD))
        replace_stale_pointers(block, size);
    struct trace trace = trace_call(&call->caller, 1);
    enter_plain(block, size, &trace, call);
    record(&trace, call, (uintptr_t)block, size, 0);
    return block;
}

static void *allocate_checked(size_t size, size_t alignment, bool zeroed, const struct trace *trace,
                              const struct cs_call *call) {
    struct cs_block block = new_block(0, size, trace, call);
    if (cs_tracking() != CS_TRACKING_CHECK || !cs_checked_allocate(&block, alignment, zeroed))
        return NULL;
    /* A checked block has none of the content that the allocator's would have had. Zeros would let
     * most reads of uninitialised memory pass, and old poison would look like a use after free. */
    if (!zeroed && size <= LARGEST_PREPARED)
        memset((void *)block.start, CS_UNINITIALISED_BYTE, size);
    else if (!zeroed)
        replace_stale_pointers((void *)block.start, size);
    if (enter(&block, trace)) return (void *)block.start;
    cs_checked_discard(&block);
    return NULL;
}

void *cs_track_checked(size_t size, size_t alignment, bool zeroed, const struct cs_call *call) {
    if (cs_inside_allocator) return NULL;
    struct trace trace = trace_call(&call->caller, 1);
    void *block = allocate_checked(size, alignment, zeroed, &trace, call);
    if (block) record(&trace, call, (uintptr_t)block, size, 0);
    return block;
}

/* For all but the release of a live block by its own family. Python passes its larger plain blocks
 * on to free(), whose hook ends them. */
static CS_NOINLINE struct cs_block judge(struct cs_block_entry before, uintptr_t address,
                                         cs_stack_id stack, const struct cs_call *call) {
    enum cs_family family = family_of(call->operation);
    struct cs_block block = cs_entry_block(&before, address);
    if (!block.state || block.state == CS_BLOCK_FREED) cs_baseline_note_unseen_free(address);
    if (family == CS_FAMILY_PYTHON && !block.layout && block.family != family)
        return (struct cs_block){.size = block.state == CS_BLOCK_LIVE ? block.size : 0};
    if (cs_tracker.judges_frees)
        cs_judge_release(address, &block, family, stack ? stack : cs_track_stack(&call->caller));
    return block;
}

/* Gives the block as it was, which is live only if the call has ended its life. Unless told to
 * always give it, this only returns true for the proper release of a plain block. */
CS_INLINE bool retire(uintptr_t address, cs_stack_id stack, const struct cs_call *call,
                      struct cs_block *block, bool always_give) {
    enum cs_family family = family_of(call->operation);
    struct cs_block_entry before;
    if (CS_UNLIKELY(!cs_blocks_retire(address, stack, family == CS_FAMILY_PYTHON, &before))) {
        cs_tracking_fail(out_of_memory);
        *block = (struct cs_block){.state = cs_checked_blocks_exist() ? CS_BLOCK_HELD
                                                                      : CS_BLOCK_UNKNOWN};
        return false;
    }
    struct cs_block found = cs_entry_block(&before, address);
    bool is_proper = found.state == CS_BLOCK_LIVE && found.family == family;
    if (CS_LIKELY(is_proper && !found.layout && !always_give)) return true;
    *block = is_proper ? found : judge(before, address, stack, call);
    return false;
}

bool cs_track_release(void *start, const struct cs_call *call) {
    if (CS_UNLIKELY(cs_inside_allocator)) return true;
    cs_blocks_prefetch((uintptr_t)start);
    cs_python_notice_shutdown(start);
    struct trace trace = {.stack = 0};
    /* Objects die too often for a stack that only a second free would show. */
    if (call->operation || cs_tracking() == CS_TRACKING_CHECK) trace = trace_call(&call->caller, 0);
    record(&trace, call, (uintptr_t)start, 0, 0);
    struct cs_block block;
    if (retire((uintptr_t)start, trace.stack, call, &block, false)) return true;
    if (!block.layout || block.state != CS_BLOCK_LIVE) return block.state != CS_BLOCK_HELD;
    block.freed = trace.stack;
    cs_checked_release(&block);
    return false;
}

/* Moving a block each time catches stale pointers, but would make growing a large one quadratic. */
static void *reallocate_checked(struct cs_block old, size_t size, const struct trace *trace,
                                const struct cs_call *call) {
    struct cs_block block = new_block(0, size, trace, call), freed = old;
    freed.freed = trace->stack;
    if (cs_checked_may_resize(&old, size)) {
        cs_blocks_let_go(old.start);
        if (!cs_checked_resize(&freed, &block)) {
            enter(&old, trace);
            return NULL;
        }
        return enter(&block, trace) ? (void *)block.start : cs_checked_remove(&block);
    }
    void *moved = allocate_checked(size, 0, false, trace, call);
    if (!moved && (moved = cs_allocate_plain(size))) enter_plain(moved, size, trace, call);
    if (!moved) {
        enter(&old, trace);
        return NULL;
    }
    memcpy(moved, (void *)old.start, CS_MIN(size, old.size));
    cs_checked_release(&freed);
    return moved;
}

/* Python's allocator may pass the call on to ours, which then has recorded the block. */
static void *reallocate_plain(void *start, struct cs_block old, size_t size,
                              cs_reallocator *reallocate, const struct trace *trace,
                              const struct cs_call *call) {
    struct cs_python_call python = {.tracer = NULL};
    if (call->operation)
        cs_inside_allocator = true;
    else
        python = cs_python_call_begin();
    void *block = reallocate(start, size);
    cs_inside_allocator = false;
    if (call->operation || cs_python_call_end(python, block)) enter_plain(block, size, trace, call);
    /* A caller of realloc() may know of more room than we do, and have used it. */
    bool is_known = !call->operation && old.size && old.state <= CS_BLOCK_LIVE;
    if (block && (!start || is_known) && size > old.size)
        replace_stale_pointers((char *)block + old.size, size - old.size);
    if (!block && old.state == CS_BLOCK_LIVE) enter(&old, trace);
    return block;
}

void *cs_track_reallocate(void *start, size_t size, cs_reallocator *reallocate,
                          const struct cs_call *call) {
    if (CS_UNLIKELY(cs_inside_allocator)) return reallocate(start, size);
    struct trace trace = trace_call(&call->caller, 1);
    struct cs_block old = {.state = CS_BLOCK_UNKNOWN};
    void *block = NULL;
    if (start)
        retire((uintptr_t)start, trace.stack, call, &old, true);
    else
        block = allocate_checked(size, 0, false, &trace, call);
    if (trace.tracer) {
        trace.tracer->moving_stack = old.allocated;
        trace.tracer->moving_block = (struct cs_extent){(uintptr_t)start, old.size};
    }
    if (old.layout && old.state == CS_BLOCK_LIVE)
        block = reallocate_checked(old, size, &trace, call);
    else if (!block && old.state != CS_BLOCK_HELD)
        block = reallocate_plain(start, old, size, reallocate, &trace, call);
    if (trace.tracer) trace.tracer->moving_block.start = 0;
    record(&trace, call, (uintptr_t)block, size, (uintptr_t)start);
    return block;
}

bool cs_track_exact_size(void *start, size_t *size) {
    struct cs_block block = cs_blocks_find((uintptr_t)start);
    *size = block.size;
    return block.layout && block.state != CS_BLOCK_FREED;
}

void cs_track_set_size(void *start, size_t size) {
    struct cs_block block = cs_blocks_find((uintptr_t)start);
    if (block.state != CS_BLOCK_LIVE || block.size == size) return;
    block.size = size;
    cs_blocks_add(&block);
}
