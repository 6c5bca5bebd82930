/* The whole stack of the calling thread, native and Python, as one number.
 *
 * A tracer keeps its thread's last native stack, with a hash for each depth. It walks only until it
 * meets a frame of that stack, and checks the rest by reading each return address where it last
 * was: those reads do not wait for each other. The hash then finds the number in a cache. */
#pragma once

#include "arch.h"
#include "heap/model/call.h"
#include "heap/model/features.h"
#include "heap/stacks/imports.h"
#include "heap/tables/stack_tree.h"
#include "heap/tables/totals.h"
#include "state/thread.h"

enum {
    CS_DEEPEST_STACK = 1024,
    CS_TRACER_PADDING = 8,
    CS_KNOWN_STACKS = CS_WORD == 8 ? 1 << 17 : 1 << 13
};

struct cs_kept_frame {
    uintptr_t pc, slot; /* the slot is where the pc was read */
    uintptr_t sp;
    uint64_t hash; /* of this frame and all outside it */
};

struct cs_tracer {
    uint32_t thread_id, misses;
    uint32_t known_capacity;
    _Atomic uint32_t known_mask; /* the part of `known` that is in use grows with the misses */
    struct cs_extent {
        uintptr_t start, size;
    } last_block, moving_block; /* while realloc() moves one, its content is in either */
    cs_stack_id moving_stack;   /* that allocated the block that moves */

    struct cs_import import;
    uintptr_t limit; /* frames whose stack pointer is above this are left out */

    /* The last stack lies from `top`, its innermost frame, to CS_DEEPEST_STACK. */
    struct cs_kept_frame *top;
    struct cs_kept_frame kept[CS_DEEPEST_STACK + CS_TRACER_PADDING], fresh[CS_DEEPEST_STACK];

    struct cs_new_frame merged[2 * CS_DEEPEST_STACK];
    struct cs_known_stack {
        uint64_t hash;
        _Atomic uint32_t stack, calls;
    } known[];
};

CS_INLINE struct cs_kept_frame *cs_tracer_end(struct cs_tracer *tracer) {
    return &tracer->kept[CS_DEEPEST_STACK];
}

/* The capacity is a power of two. NULL if memory is exhausted. */
struct cs_tracer *cs_tracer_make(uint32_t known_capacity);

struct cs_tracer *cs_tracer_adopt(struct cs_thread *thread);

/* The calling thread's; NULL if memory is exhausted. */
CS_INLINE struct cs_tracer *cs_tracer_for(struct cs_thread *thread) {
    struct cs_tracer *tracer = thread->tracer;
    return CS_LIKELY(tracer && tracer->thread_id == thread->id) ? tracer : cs_tracer_adopt(thread);
}

/* The thread's activity must be CS_IN_LIBRARY. `calls` is added to the stack's count. 0 on failure.
 */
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

/* For frames that were found some other way, from the innermost. 0 on failure. */
cs_stack_id cs_stack_of_frames(struct cs_new_frame *frames, size_t count);

/* The calls that tracers have not yet added to the nodes, as `blocks` by stack. */
void cs_sum_recent_calls(struct cs_totals *totals);
