#include "heap/holders/roots.h"

#include "cpython/frames.h"
#include "heap/model/system.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/services.h"
#include "unwind/walk.h"

enum { MOST_FRAMES = 1 << 12 }; /* of one thread */

/* A module moves to the end of `sys.modules` when its import ends. So the one that defines a thing
 * comes before those that import it, and gives it its name. Only `__main__` must be moved. */
static void add_modules(struct cs_search *search) {
    uintptr_t modules = cs_python_modules(), script = cs_python_lookup(modules, "__main__");
    for (struct cs_python_entry entry = {0}; cs_python_next_item(modules, &entry);)
        if (entry.value != script && cs_python_is_a(entry.value, "module"))
            cs_search_add_root(search, CS_ROOT_MODULE, entry.value);
    if (script) cs_search_add_root(search, CS_ROOT_MODULE, script);
}

static void list_python_frames(uintptr_t state, struct cs_array *frames) {
    struct cs_python_walk walk = cs_python_walk_from(state);
    while (walk.steps < MOST_FRAMES && cs_python_walk_step(&walk)) {
        uintptr_t *frame =
            cs_python_frame_is_real(&walk.frame) ? cs_array_add(frames, sizeof *frame) : NULL;
        if (frame) *frame = walk.frame.address;
    }
}

/* The dumps' list of threads needs the dump lock, which a search must not keep. */
static void list_python_threads(struct cs_array *frames) {
    const struct cs_python_layout *layout = &cs_python.layout;
    uintptr_t interpreter = cs_peek(cs_python.runtime + layout->runtime_interpreters);
    for (size_t seen = 0; interpreter && seen++ < CS_MOST_THREADS;
         interpreter = cs_peek(interpreter + layout->interpreter_next))
        for (uintptr_t state = cs_peek(interpreter + layout->interpreter_threads);
             state && seen++ < CS_MOST_THREADS; state = cs_peek(state + layout->thread_next))
            list_python_frames(state, frames);
}

/* A running frame is its thread's, even if a traceback leads to it. And the outermost frame that
 * has a thing most likely owns it, and has passed it to the others. */
static void search_python(struct cs_search *search) {
    struct cs_array list = {.items = NULL};
    list_python_threads(&list);
    const uintptr_t *frames = list.items;
    for (size_t i = 0; i < list.count; i++) cs_block_map_visit(&search->blocks, frames[i]);
    add_modules(search);
    cs_search_run(search, false);
    for (size_t i = list.count; i--;) cs_search_add_root(search, CS_ROOT_FRAME, frames[i]);
    cs_array_free(&list);
    cs_search_run(search, false);
}

/* The allocator and the interpreter point to much that they do not hold. */
static bool is_runtime(const struct cs_module *module) {
    return cs_is_c_library(module) || cs_is_own_code(module->start) ||
           cs_module_holds(module, (uintptr_t)cs_allocator.allocate) ||
           cs_module_holds(module, cs_python.start) || module->start == cs_loader.start;
}

static void add_native_variables(struct cs_search *search) {
    enum { LARGEST_SEGMENT = 32 << 20 }; /* a larger one is mostly a buffer */
    struct cs_module module;
    for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, &module);) {
        uintptr_t start, end;
        for (size_t i = is_runtime(&module) ? module.header_count : 0; i < module.header_count; i++)
            if (cs_module_variables(&module, i, &start, &end))
                cs_search_add_words(search, CS_ROOT_GLOBAL, start,
                                    start + CS_MIN(end - start, (uintptr_t)LARGEST_SEGMENT));
    }
}

static void list_frames(struct cs_walk walk, struct cs_array *frames) {
    while (walk.depth < MOST_FRAMES) {
        struct cs_native_frame frame = {walk.registers.pc + cs_is_interrupted(walk.found_by),
                                        cs_walk_sp(&walk), walk.registers.value[CS_REGISTER_FP], 0};
        if (!cs_walk_step(&walk)) return;
        frame.cfa = cs_walk_sp(&walk);
        struct cs_module module;
        if (walk.found_by != CS_BY_TABLES || frame.cfa <= frame.sp ||
            !cs_module_at(frame.return_address, &module) || is_runtime(&module))
            continue;
        struct cs_native_frame *added = cs_array_add(frames, sizeof frame);
        if (added) *added = frame;
    }
}

static struct cs_array *listed_frames; /* under the dump lock */

static void list_frames_of(const struct cs_thread_view *view) {
    if (view->registers.known)
        list_frames(cs_walk_from(&view->registers, CS_BY_CONTEXT), listed_frames);
}

static void add_native_frames(struct cs_search *search, struct cs_caller caller,
                              struct cs_array *frames) {
    enum { LARGEST_FRAME = 1 << 20 };
    bool had_lock = cs_dump_lock_is_mine();
    uint64_t held = had_lock ? 0 : cs_dump_lock();
    listed_frames = frames;
    struct cs_thread_view view;
    for (size_t i = 0, count = cs_os_list_threads(false);
         i < count && cs_os_monotonic_ms() < search->deadline_ms; i++)
        cs_os_view_thread(i, &view, list_frames_of);
    cs_os_release_threads();
    if (caller.sp) list_frames(cs_walk_from_caller(caller), frames);
    if (!had_lock) cs_dump_unlock(held);
    for (size_t i = frames->count; i--;) {
        const struct cs_native_frame *frame = (struct cs_native_frame *)frames->items + i;
        if (frame->cfa - frame->sp <= LARGEST_FRAME)
            cs_search_add_words(search, CS_ROOT_STACK, frame->sp + CS_HOME_SPACE, frame->cfa);
    }
}

void cs_search_from_roots(struct cs_search *search, struct cs_caller caller,
                          struct cs_array *native_frames) {
    cs_block_map_build(&search->blocks);
    if (cs_python.frames_known) search_python(search);
    if (cs_search_is_done(search)) return;
    add_native_variables(search);
    cs_search_run(search, true);
    /* Under Python, native frames come and go, and only borrow what they point to. And a program's
     * own filter may forbid the calls that look at its threads. */
    if (cs_search_is_done(search) || cs_python.start || cs_os_has_own_filter()) return;
    add_native_frames(search, caller, native_frames);
    cs_search_run(search, true);
}
