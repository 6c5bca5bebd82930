/* The one front end for every allocation hook, on every system.
 *
 * A hook only describes its call, with CS_CALL(), and returns what one of these returns. They
 * choose what happens by the features that are on, and call the original function. They are inline,
 * so that a hook at the default level is compiled down to that call and one record.
 *
 * A call is copied before its address is passed to a function that is not inline. The compiler can
 * then keep it in registers on the other paths. */
#pragma once

#include "heap/model/features.h"
#include "heap/recent/recent.h"
#include "heap/sample/sampler.h"
#include "heap/track/mappings.h"
#include "heap/track/tracker.h"

/* The alignment of a call that asks for none. */
enum { CS_USUAL_ALIGNMENT = CS_WORD };

/* A product that overflows becomes a size that no allocator grants. */
CS_INLINE size_t cs_product(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

/* The thread in whose ring the call is to be recorded, or NULL. */
CS_INLINE struct cs_thread *cs_recording_thread(const struct cs_call *call, unsigned features) {
    if (call->operation == CS_PYTHON_MEMORY || CS_UNLIKELY(!(features & CS_RECORDS_RECENT)))
        return NULL;
    struct cs_thread *thread = cs_local.thread;
    if (CS_LIKELY(cs_local.activity == CS_IN_PROGRAM && thread)) return thread;
    return cs_is_inner_call(call) ? NULL : cs_watched_thread();
}

/* Only malloc() and free() are worth the size of the inline writer. */
CS_INLINE void cs_record_call(struct cs_thread *thread, struct cs_call call, void *block,
                              size_t size) {
    struct cs_caller caller = call.caller;
    if (__builtin_constant_p(call.callee) && call.callee == CS_LEAF)
        cs_recent_write(thread, call.operation, (uintptr_t)block, size, call.caller);
    else
        cs_recent_add(thread, call.operation, (uintptr_t)block, size, &caller);
}

/* Returns the new block, or NULL. */
CS_INLINE void *cs_on_allocate(struct cs_call call, size_t size, size_t alignment) {
    unsigned features = cs_heap_features();
    if (CS_UNLIKELY(features & CS_TRACKS)) {
        struct cs_call copy = call;
        return cs_track_allocate(&copy, size, alignment);
    }
    struct cs_thread *thread = cs_recording_thread(&call, features);
    if (CS_UNLIKELY(!thread)) return cs_pass_on(&call);
    void *block = cs_call_original(&call);
    cs_sample_allocation(block, size, call.caller);
    cs_record_call(thread, call, block, size);
    return block;
}

/* A release is recorded before it is made, since it may abort, and another thread may be given the
 * address at once. */
CS_INLINE void *cs_release_unsampled(struct cs_call call, void *block) {
    unsigned features = cs_heap_features();
    if (CS_UNLIKELY(features & (CS_TRACKS | CS_HAS_CHECKED_BLOCKS))) {
        struct cs_call copy = call;
        return cs_track_release(&copy, block);
    }
    struct cs_thread *thread = cs_recording_thread(&call, features);
    if (CS_UNLIKELY(!thread)) return cs_pass_on(&call);
    cs_record_call(thread, call, block, 0);
    return cs_call_original(&call);
}

void *cs_release_maybe_sampled(const struct cs_call *call, void *block);

/* Returns what the original does, or NULL if the block was ours to free. */
CS_INLINE void *cs_on_release(struct cs_call call, void *block) {
    if (!block) return cs_pass_on(&call);
    if (CS_LIKELY(!cs_may_be_sampled(block))) return cs_release_unsampled(call, block);
    struct cs_call copy = call;
    return cs_release_maybe_sampled(&copy, block);
}

/* `old` may be NULL. Returns the resized block; or NULL, and the old one then lives on. */
CS_INLINE void *cs_on_resize(struct cs_call call, void *old, size_t size) {
    unsigned features = cs_heap_features();
    struct cs_sample sample = {.stack = 0};
    if (CS_UNLIKELY(cs_may_be_sampled(old)) && old) sample = cs_sample_release(old);
    if (CS_UNLIKELY(features & (CS_TRACKS | CS_HAS_CHECKED_BLOCKS))) {
        struct cs_call copy = call;
        return cs_track_resize(&copy, old, size);
    }
    struct cs_caller caller = call.caller;
    struct cs_thread *thread = cs_recording_thread(&call, features);
    if (CS_UNLIKELY(!thread)) return cs_pass_on(&call);
    struct cs_recent_record *record =
        cs_recent_add(thread, call.operation, (uintptr_t)old, size, &caller);
    record->old_address = (uintptr_t)old;
    void *block = cs_call_original(&call);
    record->address = (uintptr_t)block;
    record->time = cs_order_next(&cs_recent_of(thread)->order);
    if (CS_UNLIKELY(sample.stack))
        cs_sample_resize(old, sample, block, size, &caller);
    else
        cs_sample_allocation(block, size, caller);
    return block;
}

/* The original answers how much room the block has. Returns the answer for the program. */
CS_INLINE size_t cs_on_measure(struct cs_call call, void *block) {
    if (!block || !cs_heap_has(CS_TRACKS | CS_HAS_CHECKED_BLOCKS)) return (size_t)cs_pass_on(&call);
    struct cs_call copy = call;
    return cs_track_measure(&copy, block);
}

/* The program is about to give pages back to the system. */
CS_INLINE void cs_on_unmap(struct cs_caller caller, void *start, size_t size) {
    struct cs_call call = {caller, CS_MUNMAP, .callee = CS_LEAF};
    struct cs_thread *thread = cs_recording_thread(&call, cs_heap_features());
    if (thread) cs_recent_add(thread, CS_MUNMAP, (uintptr_t)start, size, &caller);
    if (CS_UNLIKELY(cs_heap_has(CS_TRACKS))) cs_track_unmapping((uintptr_t)start, size);
}
