/* What every allocation hook does first. */
#pragma once

#include "heap/track/tracker.h"
#include "state/settings.h"

/* For the functions of tracker.h, which take over when cs_tracking() is not off. */
#define CS_CALL(operation) ((struct cs_call){CS_CALLER(), operation})

CS_INLINE size_t cs_product(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

/* The calling thread, or NULL if this call is not to be recorded. */
CS_INLINE struct cs_thread *cs_watched_thread(void) {
    if (CS_UNLIKELY(cs_settings.heap == CRASHSCOPE_HEAP_OFF)) return NULL;
    struct cs_thread *thread = cs_thread_current();
    return CS_LIKELY(thread && !thread->busy) ? thread : NULL;
}

/* The same for the C allocator, whose next call may be the work of an operator that is recorded. */
CS_INLINE struct cs_thread *cs_recording_thread(void) {
    struct cs_thread *thread = cs_watched_thread();
    if (CS_LIKELY(!thread || !thread->in_operator)) return thread;
    thread->in_operator = false;
    return NULL;
}

#define CS_RECORD(operation, block, size)                                                          \
    do {                                                                                           \
        struct cs_thread *recording = cs_recording_thread();                                       \
        if (recording)                                                                             \
            cs_recent_add(recording, operation, (uintptr_t)(block), size, &CS_CALLER());           \
    } while (0)
