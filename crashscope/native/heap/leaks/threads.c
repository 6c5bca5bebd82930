#include "heap/leaks/threads.h"

#include "cpython/frames.h"
#include "os/os.h"
#include "target/modules.h"
#include "unwind/signal_frame.h"
#include "unwind/walk.h"

static void read_nothing(const struct cs_thread_view *view) { (void)view; }

static bool list_threads(struct cs_array *threads, const struct cs_thread_view *this_thread,
                         bool halt) {
    size_t others = cs_os_list_threads(halt);
    if (!cs_array_reserve(threads, (others + 1) * sizeof *this_thread)) return false;
    struct cs_thread_view *views = threads->items;
    views[0] = *this_thread;
    threads->count = 1;
    for (size_t i = 0; i < others; i++) {
        struct cs_thread_view *view = &views[threads->count];
        if (!cs_os_view_thread(i, view, read_nothing)) continue;
        uintptr_t *sp = &view->registers.value[CS_REGISTER_SP];
        *sp = view->registers.known ? *sp - CS_RED_ZONE : 0;
        threads->count++;
    }
    return true;
}

bool cs_scan_list_threads(struct cs_array *threads, const struct cs_thread_view *this_thread) {
    return list_threads(threads, this_thread, false);
}

static bool knows_all_registers(const struct cs_array *threads) {
    const struct cs_thread_view *views = threads->items;
    for (size_t i = 1; i < threads->count; i++)
        if ((views[i].registers.known & CS_CALLEE_SAVED) != CS_CALLEE_SAVED) return false;
    return true;
}

/* A thread that is just leaving a signal handler, such as ours, cannot be halted for a moment. */
bool cs_scan_halt_threads(struct cs_array *threads, const struct cs_thread_view *this_thread) {
    enum { TRIES = 6, FIRST_PAUSE_US = 1000 };
    for (unsigned tries = 1; list_threads(threads, this_thread, true); tries++) {
        if (knows_all_registers(threads) || tries == TRIES) return true;
        cs_os_release_threads();
        cs_os_sleep_us((unsigned)FIRST_PAUSE_US << tries);
    }
    return false;
}

/* An address in the frame of the innermost call of the interpreter loop, or 0. */
static uintptr_t python_anchor(void) {
    uintptr_t state = cs_python.frames_known ? cs_python.this_thread_state() : 0;
    if (!state) return 0;
    struct cs_python_walk walk = cs_python_walk_from(state);
    return cs_python_walk_step(&walk) ? walk.anchor : 0;
}

/* The frames of exit(), of ctypes and our own are skipped, because their unused slots still hold
 * pointers from earlier calls. So is that of the interpreter loop, which keeps its true references
 * in Python frames and only stale copies here. The dead function is looked for only a few frames
 * up, since it calls us almost directly. */
CS_NOINLINE void cs_scan_view_caller(struct cs_thread_view *view, bool called_by_python,
                                     uintptr_t dead_function) {
    enum { DEEPEST = 16 };
    struct cs_walk walk = cs_walk_from_caller(CS_CALLER());
    while (cs_is_own_code(walk.registers.pc) && cs_walk_step(&walk)) {}
    /* Called by our signal handler, the scan starts from the code that was interrupted. */
    bool interrupted = cs_signal_frame_offset(walk.registers.pc) && cs_walk_step(&walk);
    cs_os_view_this_thread(view);
    view->registers = walk.registers;
    if (interrupted) view->registers.value[CS_REGISTER_SP] -= CS_RED_ZONE;
    uintptr_t anchor = called_by_python ? python_anchor() : 0;
    while (cs_walk_sp(&walk) <= anchor && cs_walk_step(&walk) && walk.found_by == CS_BY_TABLES)
        view->registers = walk.registers;
    for (int depth = 0; dead_function && depth < DEEPEST; depth++) {
        bool is_dead = cs_walk_function(&walk) == dead_function;
        if (!cs_walk_step(&walk)) return;
        if (!is_dead) continue;
        while (cs_is_own_code(walk.registers.pc) && cs_walk_step(&walk)) {}
        view->registers = walk.registers;
        return;
    }
}
