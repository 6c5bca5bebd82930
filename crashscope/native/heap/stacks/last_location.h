/* The calling thread's innermost Python line. Native code mostly allocates many times for one
 * Python instruction, so the last answer is kept with what proves that it still holds. */
#pragma once

#include "heap/stacks/locations.h"

/* Each thread has one, which starts zeroed. */
struct cs_last_location {
    uintptr_t state, handle;
    struct cs_python_frame frame;
    uint32_t thread, generation;
    cs_location location;
};

/* The slow way, which asks the interpreter for the state of this thread. */
cs_location cs_find_current_location(struct cs_last_location *last, uint32_t thread);

/* The thread must have the activity CS_IN_LIBRARY. */
CS_INLINE cs_location cs_current_location(struct cs_last_location *last, uint32_t thread) {
    if (!cs_locations_ready) return 0;
    /* A thread state has no frame when it is freed, and another handle when it is reused. */
    if (CS_LIKELY(last->thread == thread && cs_python_thread_handle(last->state) == last->handle &&
                  cs_python_top_frame(last->state) == last->frame.address)) {
        struct cs_python_frame frame = cs_python_frame_at(last->frame.address);
        uint32_t generation =
            atomic_load_explicit(cs_code_generation(frame.code), memory_order_relaxed);
        if (CS_LIKELY(frame.position == last->frame.position && frame.code == last->frame.code &&
                      generation == last->generation))
            return last->location;
    }
    return cs_find_current_location(last, thread);
}
