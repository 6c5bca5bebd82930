/* The whole stack of the calling thread, native and Python, as one number.
 *
 * A tracer hashes the native frames (kept_stack.h) and the Python frames, and finds the number in a
 * cache (stack_cache.h). Only for a stack that is not there does it merge the two, look up the
 * Python lines, and enter the result in the tree (interning.h). Imports go a shorter way
 * (imports.h). */
#pragma once

#include "arch.h"
#include "heap/model/call.h"
#include "heap/model/features.h"
#include "heap/stacks/imports.h"
#include "heap/stacks/kept_stack.h"
#include "heap/stacks/stack_cache.h"
#include "state/thread.h"

struct cs_tracer {
    uint32_t thread_id; /* 0 for the sampler's, which serves all threads */

    /* For the tracker: the thread's newest block; and the one that realloc() is moving, whose
     * content is meanwhile in either of the two. */
    struct cs_extent {
        uintptr_t start, size;
    } last_block, moving_block;
    cs_stack_id moving_stack; /* that allocated the block that moves */

    struct cs_import import;
    struct cs_kept_stack native;
    struct cs_new_frame merged[2 * CS_DEEPEST_STACK];
    struct cs_stack_cache cache; /* last, since its slots follow it */
};

/* The size of the cache is a power of two. NULL if memory is exhausted. */
struct cs_tracer *cs_tracer_make(uint32_t cached_stacks);

/* Gives a thread a tracer, or takes over that of the thread which had its structure before. */
struct cs_tracer *cs_tracer_adopt(struct cs_thread *thread);

/* The calling thread's; NULL if memory is exhausted. */
CS_INLINE struct cs_tracer *cs_tracer_for(struct cs_thread *thread) {
    struct cs_tracer *tracer = thread->tracer;
    return CS_LIKELY(tracer && tracer->thread_id == thread->id) ? tracer : cs_tracer_adopt(thread);
}

/* The caller's stack, or 0 on failure. `calls` is added to its count. The thread's activity must be
 * CS_IN_LIBRARY. */
cs_stack_id cs_tracer_walk(struct cs_tracer *tracer, const struct cs_caller *caller,
                           uint32_t calls);

/* A call's stack, and where to record it. Without a tracer the call is our own, or nested. */
struct cs_trace {
    struct cs_thread *thread;
    struct cs_tracer *tracer;
    cs_stack_id stack;
};

CS_INLINE struct cs_trace cs_trace_call(const struct cs_caller *caller, uint32_t calls) {
    struct cs_trace trace = {.thread = cs_watched_thread()};
    if (CS_UNLIKELY(!trace.thread || !cs_heap_has(CS_TRACKS))) return trace;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    trace.tracer = cs_tracer_for(trace.thread);
    if (CS_LIKELY(trace.tracer)) trace.stack = cs_tracer_walk(trace.tracer, caller, calls);
    cs_activity_end(before);
    if (CS_UNLIKELY(!trace.stack)) cs_tracking_fail(cs_tracker_exhausted);
    return trace;
}

/* The stack alone, out of line; 0 if the call is not the program's. */
cs_stack_id cs_stack_of_call(const struct cs_caller *caller);

/* The calls that tracers have not yet added to the nodes, as `blocks` by stack. */
void cs_sum_recent_calls(struct cs_totals *totals);
