#include "heap/stacks/last_location.h"

static struct cs_seen_word word_at(uintptr_t address) {
    return (struct cs_seen_word){address, cs_peek(address)};
}

/* Notes the words that lead from the thread state to the frame's instruction. They also show if the
 * state has gone: it has no frame once it is freed, and another handle if it is reused. Before
 * Python 3.13 the frame may be two steps from the state. Where it is one, that word is noted twice.
 */
static void remember(struct cs_last_location *last, uintptr_t state,
                     const struct cs_python_frame *frame) {
    const struct cs_python_layout *layout = &cs_python.layout;
    struct cs_seen_word *words = last->words;
    words[0] = word_at(state + layout->thread_handle);
    words[1] =
        word_at(state + (layout->thread_frame ? layout->thread_frame : layout->thread_cframe));
    words[2] = layout->thread_frame ? words[1] : word_at(words[1].value + layout->cframe_frame);
    words[3] = word_at(frame->address + layout->frame_position);
    words[4] = word_at(frame->address + layout->frame_code);
    last->generation_slot = cs_code_generation(frame->code);
    last->generation = atomic_load_explicit(last->generation_slot, memory_order_relaxed);
}

cs_location cs_find_current_location(struct cs_last_location *last, uint32_t thread) {
    /* The interpreter puts only a few frames of its own above that of a function. */
    enum { MOST_SKIPPED = 8 };
    uintptr_t state = cs_python.this_thread_state();
    uintptr_t address = state ? cs_python_top_frame(state) : 0;
    last->thread = 0;
    for (int skipped = 0; address && skipped < MOST_SKIPPED; skipped++) {
        struct cs_python_frame frame = cs_python_frame_at(address);
        cs_location location = cs_python_is_entry_frame(address) ? 0 : cs_location_of(&frame);
        if (location && !skipped) {
            remember(last, state, &frame);
            last->thread = thread;
            last->location = location;
        }
        if (location) return location;
        address = cs_peek(address + cs_python.layout.frame_previous);
    }
    return 0;
}
