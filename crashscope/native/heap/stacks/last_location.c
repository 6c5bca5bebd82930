#include "heap/stacks/last_location.h"

cs_location cs_find_current_location(struct cs_last_location *last, uint32_t thread) {
    /* The interpreter puts only a few frames of its own above that of a function. */
    enum { MOST_SKIPPED = 8 };
    uintptr_t state = cs_python.this_thread_state();
    uintptr_t address = state ? cs_python_top_frame(state) : 0;
    last->thread = 0;
    for (int skipped = 0; address && skipped < MOST_SKIPPED; skipped++) {
        struct cs_python_frame frame = cs_python_frame_at(address);
        cs_location location = cs_python_is_entry_frame(address) ? 0 : cs_location_of(&frame);
        if (location && !skipped)
            *last = (struct cs_last_location){
                state,
                cs_python_thread_handle(state),
                frame,
                thread,
                atomic_load_explicit(cs_code_generation(frame.code), memory_order_relaxed),
                location};
        if (location) return location;
        address = cs_peek(address + cs_python.layout.frame_previous);
    }
    return 0;
}
