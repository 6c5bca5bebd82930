/* realloc() while blocks are tracked. It is a release and an allocation, and each of the two blocks
 * may be checked or plain. */
#include "heap/check/checked_blocks.h"
#include "heap/track/stale_pointers.h"
#include "heap/track/tracked_call.h"
#include "heap/track/tracker.h"

/* Moving a block each time catches stale pointers, but would make growing a large one quadratic. */
static void *resize_checked(struct cs_block old, size_t size, const struct cs_trace *trace,
                            const struct cs_call *call) {
    struct cs_block block = cs_new_block(0, size, trace, call), freed = old;
    freed.freed = trace->stack;
    if (cs_checked_may_resize(&old, size)) {
        cs_blocks_let_go(old.start);
        if (!cs_checked_resize(&freed, &block)) {
            cs_enter_block(&old, trace);
            return NULL;
        }
        return cs_enter_block(&block, trace) ? (void *)block.start : cs_checked_remove(&block);
    }
    void *moved = cs_allocate_checked(size, 0, false, trace, call);
    if (!moved && (moved = cs_allocate_plain(size))) cs_enter_plain(moved, size, trace, call);
    if (!moved) {
        cs_enter_block(&old, trace);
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
        cs_enter_block(&old, trace);
        return NULL;
    }
    cs_enter_plain(block, size, trace, call);
    old.freed = trace->stack;
    cs_checked_release(&old);
    return block;
}

static void *resize_plain(void *start, struct cs_block old, size_t size,
                          const struct cs_trace *trace, const struct cs_call *call) {
    bool is_entered = false;
    void *block = cs_is_pythons(call) ? cs_call_python(call, &is_entered) : cs_call_original(call);
    if (!is_entered) cs_enter_plain(block, size, trace, call);
    /* A caller of realloc() may know of more room than we do, and have used it. */
    bool is_known = cs_is_pythons(call) && old.size && old.state <= CS_BLOCK_LIVE;
    if (block && (!start || is_known) && size > old.size)
        cs_replace_stale_pointers((char *)block + old.size, size - old.size);
    if (!block && old.state == CS_BLOCK_LIVE) cs_enter_block(&old, trace);
    return block;
}

void *cs_track_resize(const struct cs_call *call, void *start, size_t size) {
    if (cs_is_release_passed_on(call)) return cs_pass_on(call);
    struct cs_trace trace = cs_trace_call(&call->caller, 1);
    struct cs_block old = {.state = CS_BLOCK_UNKNOWN};
    void *block = NULL;
    if (start)
        old = cs_retire_block((uintptr_t)start, trace.stack, call);
    else if (!call->needs_allocator)
        block = cs_allocate_checked(size, 0, false, &trace, call);
    if (trace.tracer) {
        trace.tracer->moving_stack = old.allocated;
        trace.tracer->moving_block = (struct cs_extent){(uintptr_t)start, old.size};
    }
    if (old.layout && old.state == CS_BLOCK_LIVE)
        block = (call->needs_allocator ? resize_copy : resize_checked)(old, size, &trace, call);
    else if (!block && old.state != CS_BLOCK_HELD)
        block = resize_plain(start, old, size, &trace, call);
    if (trace.tracer) trace.tracer->moving_block.start = 0;
    cs_record_tracked(&trace, call, block, size, start);
    return block;
}
