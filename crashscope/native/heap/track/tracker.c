/* Allocations and releases while blocks are tracked; resizing.c has realloc(). */
#include "heap/track/tracker.h"

#include "heap/check/bad_frees.h"
#include "heap/check/buffers.h"
#include "heap/check/checked_blocks.h"
#include "heap/check/guards.h"
#include "heap/check/uninitialised.h"
#include "heap/model/system.h"
#include "heap/tables/baseline.h"
#include "heap/track/python_shutdown.h"
#include "heap/track/stale_pointers.h"
#include "heap/track/tracked_call.h"

void *cs_allocate_checked(size_t size, size_t alignment, bool zeroed, const struct cs_trace *trace,
                          const struct cs_call *call) {
    struct cs_block block = cs_new_block(0, size, trace, call);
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
    if (cs_enter_block(&block, trace)) return (void *)block.start;
    cs_checked_discard(&block);
    return NULL;
}

CS_INLINE void *allocate_plain(const struct cs_call *call, size_t size, size_t alignment,
                               bool *is_entered) {
    if (call->callee == CS_PYTHON_ALLOCATOR) return cs_call_python(call, is_entered);
    if (call->callee != CS_STANDARD_OPERATOR) return cs_call_original(call);
    return alignment > CS_WORD ? cs_allocate_aligned(alignment, size) : cs_allocator.allocate(size);
}

static CS_NOINLINE void *try_checked(const struct cs_call *call, size_t size, size_t alignment,
                                     bool zeroed) {
    if (call->needs_allocator) {
        if (size) cs_guards_fall_short(CS_FAMILY_MALLOC);
        return NULL;
    }
    struct cs_trace trace = cs_trace_call(&call->caller, 1);
    /* Python promises a block of its own even for no bytes. */
    void *block = cs_allocate_checked(CS_MAX(size, (size_t)cs_is_pythons(call)), alignment, zeroed,
                                      &trace, call);
    if (block) cs_record_tracked(&trace, call, block, size, NULL);
    return block;
}

void *cs_track_allocate(const struct cs_call *call, size_t size, size_t alignment) {
    if (cs_is_passed_on(call)) return cs_pass_on(call);
    void *block = NULL;
    if (CS_UNLIKELY(cs_heap_has(CS_CHECKS)) &&
        (block = try_checked(call, size, alignment, call->zeroes)))
        return block;
    bool is_entered = false;
    block = allocate_plain(call, size, alignment, &is_entered);
    if (is_entered) return block;
    cs_blocks_prefetch((uintptr_t)block);
    /* Python fills its smallest objects at once. */
    if (block && !call->zeroes && (!cs_is_pythons(call) || size > 4 * CS_WORD))
        cs_replace_stale_pointers(block, size);
    struct cs_trace trace = cs_trace_call(&call->caller, 1);
    cs_enter_plain(block, size, &trace, call);
    cs_record_tracked(&trace, call, block, size, NULL);
    /* Only the C++ runtime can run the new-handler and throw. Its malloc() is tracked. */
    return CS_LIKELY(block) || call->callee != CS_STANDARD_OPERATOR ? block : cs_pass_on(call);
}

/* For the release of anything but a live block of the call's own family. What the allocator must
 * not be given comes back as held. It is no misuse for Python to release a plain block from
 * malloc(): it passes that on to free(), whose hook ends it. */
static struct cs_block judge(struct cs_block block, uintptr_t address, cs_stack_id stack,
                             const struct cs_call *call) {
    enum cs_family family = cs_family_of(call->operation);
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

struct cs_block cs_retire_block(uintptr_t address, cs_stack_id stack, const struct cs_call *call) {
    enum cs_family family = cs_family_of(call->operation);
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

/* This and the next return whether the block must still be given to the allocator. */
static CS_NOINLINE bool end_any_block(uintptr_t address, cs_stack_id stack,
                                      const struct cs_call *call) {
    struct cs_block block = cs_retire_block(address, stack, call);
    if (!block.layout || block.state != CS_BLOCK_LIVE) return block.state != CS_BLOCK_HELD;
    block.freed = stack;
    cs_checked_release(&block);
    return false;
}

CS_INLINE bool end_block(void *start, const struct cs_call *call) {
    cs_python_notice_shutdown(start);
    struct cs_trace trace = {.stack = 0};
    /* Objects die too often for a stack that only a second free would show. */
    if (!cs_is_pythons(call) || cs_heap_has(CS_CHECKS)) {
        cs_blocks_prefetch((uintptr_t)start);
        trace = cs_trace_call(&call->caller, 0);
        cs_record_tracked(&trace, call, start, 0, NULL);
    }
    size_t size = call->form == CS_SIZED ? call->arguments[1] : 0;
    bool may_be_plain = (!call->form || size) && !cs_heap_has(CS_CHECKS);
    return (may_be_plain && cs_blocks_retire_plain((uintptr_t)start, cs_family_of(call->operation),
                                                   size, trace.stack)) ||
           end_any_block((uintptr_t)start, trace.stack, call);
}

void *cs_track_release(const struct cs_call *call, void *block) {
    /* A wrapper calls another hook, which is left to judge a block that is not known as live. */
    if (cs_is_release_passed_on(call) || (CS_UNLIKELY(call->callee == CS_WRAPPER_OPERATOR) &&
                                          cs_blocks_find((uintptr_t)block).state != CS_BLOCK_LIVE))
        return cs_pass_on(call);
    if (!end_block(block, call)) return NULL;
    if (call->callee == CS_PYTHON_ALLOCATOR) return cs_pass_on(call);
    if (call->callee != CS_STANDARD_OPERATOR) return cs_call_original(call);
    cs_allocator.release(block);
    return NULL;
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

void cs_track_forget(void *block) {
    if (block && cs_heap_has(CS_TRACKS))
        cs_blocks_retire((uintptr_t)block, 0, false, &(struct cs_block){0});
}
