#include "cpython/threads.h"

#include "cpython/frames.h"
#include "os/spill.h"
#include "target/threads.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

struct listed {
    uintptr_t state, handle;
    uint32_t thread_id;
};
CS_SPILL_ARRAY(listed, struct listed, CS_USUAL_THREADS, CS_MOST_THREADS);
static size_t listed_count;

/* Until 3.11 the runtime names the holder, in a field whose offset depends on the size of the C
 * library's locks. But the field after it points to the main interpreter, and is the first to do so
 * after the runtime's list of interpreters. */
static uintptr_t gil_holder(void) {
    enum { REACH = 2048 }; /* it is about 600 bytes in */
    uintptr_t first = cs_python.runtime + layout->runtime_main_interpreter;
    uintptr_t main_interpreter = cs_peek(first);
    for (uintptr_t at = first + CS_WORD; main_interpreter && at < first + REACH; at += CS_WORD)
        if (cs_peek(at) == main_interpreter) return cs_peek(at - CS_WORD);
    return 0;
}

bool cs_python_holds_gil(uintptr_t state) {
    if (layout->thread_active_bit) return cs_python_bits(state, layout->thread_active_bit, 1);
    return gil_holder() == state;
}

static void list_states_of(uintptr_t interpreter) {
    for (uintptr_t state = cs_peek(interpreter + layout->interpreter_threads); state;
         state = cs_peek(state + layout->thread_next)) {
        struct listed *entry = cs_spill_at(&listed, listed_count);
        if (!entry) return;
        uintptr_t handle = cs_python_thread_handle(state);
        *entry = (struct listed){state, handle, cs_os_thread_id_of(handle)};
        listed_count++;
    }
}

void cs_python_list_threads(void) {
    listed_count = 0;
    if (!cs_python.frames_known) return;
    uintptr_t interpreter = cs_peek(cs_python.runtime + layout->runtime_interpreters);
    for (int seen = 0; interpreter && seen < CS_MOST_INTERPRETERS; seen++) {
        list_states_of(interpreter);
        interpreter = cs_peek(interpreter + layout->interpreter_next);
    }
}

uintptr_t cs_python_listed_thread(size_t index) {
    return index < listed_count ? ((struct listed *)cs_spill_at(&listed, index))->state : 0;
}

uintptr_t cs_python_next_state_of(uint32_t thread_id, size_t *index) {
    while (*index < listed_count) {
        const struct listed *entry = cs_spill_at(&listed, (*index)++);
        if (entry->thread_id == thread_id) return entry->state;
    }
    return 0;
}

uintptr_t cs_python_thread_state(uint32_t thread_id) {
    uintptr_t best = 0;
    int best_rank = -1;
    size_t index = 0;
    for (uintptr_t state; (state = cs_python_next_state_of(thread_id, &index));) {
        /* From 3.15 even an idle state has a frame, but it is no Python function's. */
        struct cs_python_walk walk = cs_python_walk_from(state);
        int rank = 2 * cs_python_holds_gil(state) + cs_python_walk_step(&walk);
        if (rank > best_rank) {
            best = state;
            best_rank = rank;
        }
    }
    return best;
}

uint32_t cs_python_thread_with_handle(uintptr_t handle) {
    for (size_t i = 0; handle && i < listed_count; i++) {
        const struct listed *entry = cs_spill_at(&listed, i);
        if (entry->handle == handle) return entry->thread_id;
    }
    return 0;
}
