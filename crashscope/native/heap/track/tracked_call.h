/* The steps that the tracker's allocations, releases and resizes share. */
#pragma once

#include "heap/recent/recent.h"
#include "heap/sample/sampler.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/blocks.h"
#include "heap/track/mapped_memory.h"

/* Whether the call is one of Python's own allocator. */
CS_INLINE bool cs_is_pythons(const struct cs_call *call) {
    return call->operation == CS_PYTHON_MEMORY;
}

CS_INLINE enum cs_family cs_family_of(enum cs_operation operation) {
    static const uint8_t families[CS_PYTHON_MEMORY + 1] = {
        [CS_NEW] = CS_FAMILY_NEW,
        [CS_DELETE] = CS_FAMILY_NEW,
        [CS_NEW_ARRAY] = CS_FAMILY_NEW_ARRAY,
        [CS_DELETE_ARRAY] = CS_FAMILY_NEW_ARRAY,
        [CS_PYTHON_MEMORY] = CS_FAMILY_PYTHON,
    };
    return families[operation];
}

_Static_assert(CS_STACK_PADDING - CS_SHORT_STACK >= 0, "a record copies whole short stacks");

/* Puts the call in the thread's ring too, from the stack that has just been walked. */
CS_INLINE void cs_record_tracked(const struct cs_trace *trace, const struct cs_call *call,
                                 void *block, size_t size, void *old) {
    struct cs_tracer *tracer = trace->tracer;
    if (cs_is_pythons(call) || CS_UNLIKELY(!trace->thread)) return;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    struct cs_recent_record *written;
    if (CS_LIKELY(tracer)) {
        written = cs_recent_begin(trace->thread, (uintptr_t)block, size);
        const struct cs_kept_frame *top = tracer->native.top;
#pragma GCC unroll 16
        for (size_t i = 0; i < CS_SHORT_STACK; i++) written->frames[i] = top[i].pc;
        written->depth =
            (uint8_t)CS_MIN(cs_kept_stack_end(&tracer->native) - top, (ptrdiff_t)CS_SHORT_STACK);
        cs_recent_end(trace->thread, written, call->operation);
    } else {
        written =
            cs_recent_add(trace->thread, call->operation, (uintptr_t)block, size, &call->caller);
    }
    cs_activity_end(before);
    written->old_address = (uintptr_t)old;
}

CS_INLINE struct cs_block cs_new_block(uintptr_t start, size_t size, const struct cs_trace *trace,
                                       const struct cs_call *call) {
    return (struct cs_block){.start = start,
                             .size = size,
                             .state = CS_BLOCK_LIVE,
                             .family = cs_family_of(call->operation),
                             .is_aligned_new = call->form & CS_ALIGNED,
                             .allocated = trace->stack,
                             .checkpoint =
                                 atomic_load_explicit(&cs_heap.checkpoints, memory_order_relaxed)};
}

CS_INLINE bool cs_enter_block(const struct cs_block *block, const struct cs_trace *trace) {
    if (CS_LIKELY(trace->tracer)) {
        trace->tracer->last_block.start = block->start;
        trace->tracer->last_block.size = block->size;
    }
    if (CS_UNLIKELY(!cs_blocks_add(block))) {
        cs_tracking_fail(cs_tracker_exhausted);
        return false;
    }
    if (CS_UNLIKELY(cs_local.leaks_ignored)) cs_blocks_exempt(block->start);
    cs_mapped_note_stack(block->allocated);
    /* The samples must outlast a leak check, and they set the pace of the memory watch. */
    if (cs_reaches_mark(&cs_local.sample_countdown, block->size))
        cs_sample_block((void *)block->start, block->size, block->allocated, NULL);
    return true;
}

/* An allocator that aligns tiny blocks to less than a granule cannot be followed. */
CS_INLINE void cs_enter_plain(void *start, size_t size, const struct cs_trace *trace,
                              const struct cs_call *call) {
    if (CS_UNLIKELY(!start || !cs_heap_has(CS_TRACKS))) return;
    struct cs_block block = cs_new_block((uintptr_t)start, size, trace, call);
    if (CS_LIKELY(block.start % CS_GRANULE == 0))
        cs_enter_block(&block, trace);
    else
        cs_tracking_fail("Tracking stopped: the allocator does not align blocks to eight bytes.");
}

/* Python's allocator passes a large request on to malloc(), whose hook then enters the block.
 * `*is_entered` says whether that has happened. */
CS_INLINE void *cs_call_python(const struct cs_call *call, bool *is_entered) {
    struct cs_thread *thread = cs_watched_thread();
    struct cs_tracer *tracer = thread ? cs_tracer_for(thread) : NULL;
    if (CS_LIKELY(tracer)) tracer->last_block.start = 0;
    enum cs_activity before =
        cs_activity_begin(tracer ? CS_IN_PYTHON_ALLOCATOR : cs_local.activity);
    uintptr_t block = (uintptr_t)cs_pass_on(call);
    cs_activity_end(before);
    if (CS_LIKELY(tracer && !tracer->last_block.start))
        *is_entered = false;
    else
        *is_entered = (tracer && block - tracer->last_block.start <= tracer->last_block.size) ||
                      cs_blocks_around(block).state;
    return (void *)block;
}

/* Whether the call is left to the hooks that it reaches, or that have seen it already. */
CS_INLINE bool cs_is_passed_on(const struct cs_call *call) {
    return CS_UNLIKELY(cs_is_inner_call(call) || call->callee == CS_REPLACED_OPERATOR);
}

/* An operator's first call of the C allocator need not be its own work, and the allocator must
 * never be given a checked block. */
CS_INLINE bool cs_is_release_passed_on(const struct cs_call *call) {
    bool is_doubtful = cs_local.activity == CS_IN_OPERATOR && !cs_is_operator(call->callee);
    return cs_is_passed_on(call) && !(is_doubtful && cs_heap_has(CS_HAS_CHECKED_BLOCKS));
}

/* A block with canaries or a guard page, entered in the table; NULL if it must be a plain one. */
void *cs_allocate_checked(size_t size, size_t alignment, bool zeroed, const struct cs_trace *trace,
                          const struct cs_call *call);

/* Marks a block as freed in the table, and returns it as it was before. Its state is live only if
 * this call has ended its life. */
struct cs_block cs_retire_block(uintptr_t address, cs_stack_id stack, const struct cs_call *call);
