#include "heap/track/tracker.h"

#include "heap/check/bad_frees.h"
#include "heap/check/buffers.h"
#include "heap/check/checked_blocks.h"
#include "heap/check/guards.h"
#include "heap/check/uninitialised.h"
#include "heap/model/system.h"
#include "heap/recent/recent.h"
#include "heap/sample/sampler.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/baseline.h"
#include "heap/tables/blocks.h"
#include "heap/track/mapped_memory.h"
#include "heap/track/python_shutdown.h"
#include "heap/track/stale_pointers.h"

CS_INLINE bool is_pythons(const struct cs_call *call) {
    return call->operation == CS_PYTHON_MEMORY;
}

CS_INLINE enum cs_family family_of(enum cs_operation operation) {
    static const uint8_t families[CS_PYTHON_MEMORY + 1] = {
        [CS_NEW] = CS_FAMILY_NEW,
        [CS_DELETE] = CS_FAMILY_NEW,
        [CS_NEW_ARRAY] = CS_FAMILY_NEW_ARRAY,
        [CS_DELETE_ARRAY] = CS_FAMILY_NEW_ARRAY,
        [CS_PYTHON_MEMORY] = CS_FAMILY_PYTHON,
    };
    return families[operation];
}

/* Puts the call in the thread's ring too, from the stack that has just been walked. */
CS_INLINE void record(const struct cs_trace *trace, const struct cs_call *call, void *block,
                      size_t size, void *old) {
    struct cs_tracer *tracer = trace->tracer;
    if (is_pythons(call) || CS_UNLIKELY(!trace->thread)) return;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    struct cs_recent_record *written;
    if (CS_LIKELY(tracer)) {
        written = cs_recent_begin(trace->thread, (uintptr_t)block, size);
        const struct cs_kept_frame *top = tracer->top;
#pragma GCC unroll 16
        for (size_t i = 0; i < CS_SHORT_STACK; i++) written->frames[i] = top[i].pc;
        written->depth = (uint8_t)CS_MIN(cs_tracer_end(tracer) - top, (ptrdiff_t)CS_SHORT_STACK);
        cs_recent_end(trace->thread, written, call->operation);
    } else {
        written =
            cs_recent_add(trace->thread, call->operation, (uintptr_t)block, size, &call->caller);
    }
    cs_activity_end(before);
    written->old_address = (uintptr_t)old;
}

CS_INLINE struct cs_block new_block(uintptr_t start, size_t size, const struct cs_trace *trace,
                                    const struct cs_call *call) {
    return (struct cs_block){.start = start,
                             .size = size,
                             .state = CS_BLOCK_LIVE,
                             .family = family_of(call->operation),
                             .is_aligned_new = call->form & CS_ALIGNED,
                             .allocated = trace->stack,
                             .checkpoint =
                                 atomic_load_explicit(&cs_heap.checkpoints, memory_order_relaxed)};
}

CS_INLINE bool enter(const struct cs_block *block, const struct cs_trace *trace) {
    if (CS_LIKELY(trace->tracer)) {
        trace->tracer->last_block.start = block->start;
        trace->tracer->last_block.size = block->size;
    }
    if (CS_UNLIKELY(!cs_blocks_add(block))) {
        cs_tracking_fail(cs_tracker_exhausted);
        return false;
    }
    if (CS_UNLIKELY(cs_local.leaks_ignored)) cs_track_ignore((void *)block->start);
    cs_mapped_note_stack(block->allocated);
    /* The samples must outlast a leak check, and they set the pace of the memory watch. */
    if (cs_reaches_mark(&cs_local.sample_countdown, block->size))
        cs_sample_block((void *)block->start, block->size, block->allocated, NULL);
    return true;
}

/* An allocator that aligns tiny blocks to less than a granule cannot be followed. */
CS_INLINE void enter_plain(void *start, size_t size, const struct cs_trace *trace,
                           const struct cs_call *call) {
    if (CS_UNLIKELY(!start || !cs_heap_has(CS_TRACKS))) return;
    struct cs_block block = new_block((uintptr_t)start, size, trace, call);
    if (CS_LIKELY(block.start % CS_GRANULE == 0))
        enter(&block, trace);
    else
        cs_tracking_fail("Tracking stopped: the allocator does not align blocks to eight bytes.");
}

static void *allocate_checked(size_t size, size_t alignment, bool zeroed,
                              const struct cs_trace *trace, const struct cs_call *call) {
    struct cs_block block = new_block(0, size, trace, call);
    if (!cs_heap_has(CS_CHECKS)) return NULL;
    if (size > PTRDIFF_MAX) cs_judge_absurd_size(call, trace->stack);
    bool asks_alignment = call->operation == CS_MEMALIGN || call->form & CS_ALIGNED;
    if (!cs_checked_allocate(&block, asks_alignment ? alignment : 0, zeroed)) return NULL;
    cs_blocks_prefetch(block.start);
    /* Filling all of a large block would take pages that the program may never use. */
    enum { MOST_FILLED = 1 << 20 };
    if (!zeroed && cs_heap_has(CS_GUARDS_ALL))
        cs_fill_uninitialised(&block, CS_MIN(size, (size_t)MOST_FILLED));
    else if (!zeroed && size <= CS_LARGEST_PREPARED)
        cs_fill_uninitialised(&block, size);
    else if (!zeroed)
        cs_replace_stale_pointers((void *)block.start, size);
    if (enter(&block, trace)) return (void *)block.start;
    cs_checked_discard(&block);
    return NULL;
}

/* Python's allocator passes a large request on to malloc(), whose hook then enters the block.
 * `*is_entered` says whether that has happened. */
CS_INLINE void *call_python(const struct cs_call *call, bool *is_entered) {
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

CS_INLINE void *allocate_plain(const struct cs_call *call, size_t size, size_t alignment,
                               bool *is_entered) {
    if (call->callee == CS_PYTHON_ALLOCATOR) return call_python(call, is_entered);
    if (call->callee != CS_STANDARD_OPERATOR) return cs_call_original(call);
    return alignment > CS_WORD ? cs_allocate_aligned(alignment, size) : cs_allocator.allocate(size);
}

CS_INLINE bool is_passed_on(const struct cs_call *call) {
    return CS_UNLIKELY(cs_is_inner_call(call) || call->callee == CS_REPLACED_OPERATOR);
}

static CS_NOINLINE void *try_checked(const struct cs_call *call, size_t size, size_t alignment,
                                     bool zeroed) {
    if (call->needs_allocator) {
        if (size) cs_guards_fall_short(CS_FAMILY_MALLOC);
        return NULL;
    }
    struct cs_trace trace = cs_trace_call(&call->caller, 1);
    /* Python promises a block of its own even for no bytes. */
    void *block =
        allocate_checked(CS_MAX(size, (size_t)is_pythons(call)), alignment, zeroed, &trace, call);
    if (block) record(&trace, call, block, size, NULL);
    return block;
}

void *cs_track_allocate(const struct cs_call *call, size_t size, size_t alignment) {
    if (is_passed_on(call)) return cs_pass_on(call);
    void *block = NULL;
    if (CS_UNLIKELY(cs_heap_has(CS_CHECKS)) &&
        (block = try_checked(call, size, alignment, call->zeroes)))
        return block;
    bool is_entered = false;
    block = allocate_plain(call, size, alignment, &is_entered);
    if (is_entered) return block;
    cs_blocks_prefetch((uintptr_t)block);
    /* Python fills its smallest objects at once. */
    if (block && !call->zeroes && (!is_pythons(call) || size > 4 * CS_WORD))
        cs_replace_stale_pointers(block, size);
    struct cs_trace trace = cs_trace_call(&call->caller, 1);
    enter_plain(block, size, &trace, call);
    record(&trace, call, block, size, NULL);
    /* Only the C++ runtime can run the new-handler and throw. Its malloc() is tracked. */
    return CS_LIKELY(block) || call->callee != CS_STANDARD_OPERATOR ? block : cs_pass_on(call);
}

/* Handles every release but the usual one, that of a live block by its own family. It is no misuse
 * for Python to release a plain block from malloc(): it passes that on to free(), whose hook ends
 * it. What the allocator must not be given comes back as held. */
static struct cs_block judge(struct cs_block block, uintptr_t address, cs_stack_id stack,
                             const struct cs_call *call) {
    enum cs_family family = family_of(call->operation);
    if (!block.state || block.state == CS_BLOCK_FREED) cs_baseline_note_unseen_free(address);
    if (family == CS_FAMILY_PYTHON && !block.layout && block.family != family)
        return (struct cs_block){.size = block.state == CS_BLOCK_LIVE ? block.size : 0};
    if (block.state != CS_BLOCK_LIVE && cs_os_allocator_has_block(call, address))
        return (struct cs_block){.state = CS_BLOCK_UNKNOWN};
    if (cs_heap_has(CS_JUDGES_FREES) &&
        !cs_judge_release(address, &block, family, stack ? stack : cs_stack_of_call(&call->caller)))
        block.state = CS_BLOCK_HELD;
    return block;
}

/* Marks a block as freed in the table, and returns it as it was before. Its state is live only if
 * this call has ended its life. */
static struct cs_block retire(uintptr_t address, cs_stack_id stack, const struct cs_call *call) {
    enum cs_family family = family_of(call->operation);
    struct cs_block block;
    if (!cs_blocks_retire(address, stack, family == CS_FAMILY_PYTHON, &block)) {
        cs_tracking_fail(cs_tracker_exhausted);
        return (struct cs_block){.state = cs_heap_has(CS_HAS_CHECKED_BLOCKS) ? CS_BLOCK_HELD
                                                                             : CS_BLOCK_UNKNOWN};
    }
    if (block.state != CS_BLOCK_LIVE || block.family != family)
        return judge(block, address, stack, call);
    if ((call->form || block.is_aligned_new) && !cs_is_matching_delete(call, &block))
        cs_judge_delete(call, block, stack);
    return block;
}

static CS_NOINLINE bool end_any_block(uintptr_t address, cs_stack_id stack,
                                      const struct cs_call *call) {
    struct cs_block block = retire(address, stack, call);
    if (!block.layout || block.state != CS_BLOCK_LIVE) return block.state != CS_BLOCK_HELD;
    block.freed = stack;
    cs_checked_release(&block);
    return false;
}

/* Returns whether the block must still be given to the allocator. */
CS_INLINE bool end_block(void *start, const struct cs_call *call) {
    cs_python_notice_shutdown(start);
    struct cs_trace trace = {.stack = 0};
    /* Objects die too often for a stack that only a second free would show. */
    if (!is_pythons(call) || cs_heap_has(CS_CHECKS)) {
        cs_blocks_prefetch((uintptr_t)start);
        trace = cs_trace_call(&call->caller, 0);
        record(&trace, call, start, 0, NULL);
    }
    size_t size = call->form == CS_SIZED ? call->arguments[1] : 0;
    bool may_be_plain = (!call->form || size) && !cs_heap_has(CS_CHECKS);
    return (may_be_plain && cs_blocks_retire_plain((uintptr_t)start, family_of(call->operation),
                                                   size, trace.stack)) ||
           end_any_block((uintptr_t)start, trace.stack, call);
}

/* An operator's first call of the C allocator need not be its own work, and the allocator must
 * never be given a checked block. */
CS_INLINE bool is_release_passed_on(const struct cs_call *call) {
    bool is_doubtful = cs_local.activity == CS_IN_OPERATOR && !cs_is_operator(call->callee);
    return is_passed_on(call) && !(is_doubtful && cs_heap_has(CS_HAS_CHECKED_BLOCKS));
}

void *cs_track_release(const struct cs_call *call, void *block) {
    /* A block that is not known to be live is left to the hook below a wrapper, which can judge it.
     */
    if (is_release_passed_on(call) || (CS_UNLIKELY(call->callee == CS_WRAPPER_OPERATOR) &&
                                       cs_blocks_find((uintptr_t)block).state != CS_BLOCK_LIVE))
        return cs_pass_on(call);
    if (!end_block(block, call)) return NULL;
    if (call->callee == CS_PYTHON_ALLOCATOR) return cs_pass_on(call);
    if (call->callee != CS_STANDARD_OPERATOR) return cs_call_original(call);
    cs_allocator.release(block);
    return NULL;
}

/* Moving a block each time catches stale pointers, but would make growing a large one quadratic. */
static void *resize_checked(struct cs_block old, size_t size, const struct cs_trace *trace,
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

/* The allocator resizes a plain copy by its own rules. The copy is zeroed first, for those that
 * promise zeros beyond the old size. */
static void *resize_copy(struct cs_block old, size_t size, const struct cs_trace *trace,
                         const struct cs_call *call) {
    struct cs_call on_copy = *call;
    void *copy = cs_allocate_zeroed(old.size), *block = NULL;
    if (copy) {
        on_copy.arguments[0] = (uintptr_t)memcpy(copy, (void *)old.start, old.size);
        if (!(block = cs_call_original(&on_copy))) cs_release_plain(copy);
    }
    if (!block) {
        enter(&old, trace);
        return NULL;
    }
    enter_plain(block, size, trace, call);
    old.freed = trace->stack;
    cs_checked_release(&old);
    return block;
}

static void *resize_plain(void *start, struct cs_block old, size_t size,
                          const struct cs_trace *trace, const struct cs_call *call) {
    bool is_entered = false;
    void *block = is_pythons(call) ? call_python(call, &is_entered) : cs_call_original(call);
    if (!is_entered) enter_plain(block, size, trace, call);
    /* A caller of realloc() may know of more room than we do, and have used it. */
    bool is_known = is_pythons(call) && old.size && old.state <= CS_BLOCK_LIVE;
    if (block && (!start || is_known) && size > old.size)
        cs_replace_stale_pointers((char *)block + old.size, size - old.size);
    if (!block && old.state == CS_BLOCK_LIVE) enter(&old, trace);
    return block;
}

void *cs_track_resize(const struct cs_call *call, void *start, size_t size) {
    if (is_release_passed_on(call)) return cs_pass_on(call);
    struct cs_trace trace = cs_trace_call(&call->caller, 1);
    struct cs_block old = {.state = CS_BLOCK_UNKNOWN};
    void *block = NULL;
    if (start)
        old = retire((uintptr_t)start, trace.stack, call);
    else if (!call->needs_allocator)
        block = allocate_checked(size, 0, false, &trace, call);
    if (trace.tracer) {
        trace.tracer->moving_stack = old.allocated;
        trace.tracer->moving_block = (struct cs_extent){(uintptr_t)start, old.size};
    }
    if (old.layout && old.state == CS_BLOCK_LIVE)
        block = (call->needs_allocator ? resize_copy : resize_checked)(old, size, &trace, call);
    else if (!block && old.state != CS_BLOCK_HELD)
        block = resize_plain(start, old, size, &trace, call);
    if (trace.tracer) trace.tracer->moving_block.start = 0;
    record(&trace, call, block, size, start);
    return block;
}

/* A checked block has no more room than it was asked for. Of a plain one the program may use all
 * the room that the allocator admits to, and a scan must then read it all. */
size_t cs_track_measure(const struct cs_call *call, void *start) {
    if (cs_local.activity == CS_IN_ALLOCATOR) return (size_t)cs_pass_on(call);
    struct cs_block block = cs_blocks_find((uintptr_t)start);
    if (block.layout && block.state != CS_BLOCK_FREED) return block.size;
    size_t size = (size_t)cs_call_original(call);
    if (block.state == CS_BLOCK_LIVE && block.size != size) {
        block.size = size;
        if (block.family != CS_FAMILY_MALLOC) cs_heap.sizes_are_rounded = true;
        cs_blocks_add(&block);
    }
    return size;
}

void cs_track_ignore(const void *address) {
    struct cs_block block = cs_blocks_find((uintptr_t)address);
    if (block.state != CS_BLOCK_LIVE) block = cs_blocks_around((uintptr_t)address);
    block.allocated = 0;
    if (block.state == CS_BLOCK_LIVE) cs_blocks_add(&block);
}

void cs_track_forget(void *block) {
    if (block && cs_heap_has(CS_TRACKS))
        cs_blocks_retire((uintptr_t)block, 0, false, &(struct cs_block){0});
}
