/* The one function that the outside build exports. crashscope/outside/native.py calls it. */
#include "capture/format/outside/output.h"
#include "capture/steps.h"
#include "cpython/interpreter.h"
#include "cpython/threads.h"
#include "entry/outside/death.h"
#include "entry/outside/library.h"
#include "state/isolation.h"
#include "state/settings.h"
#include "target/mappings.h"
#include "target/outside/target.h"
#include "unwind/rules.h"

/* One thread may call it at a time. */
CS_EXPORT void crashscope_dump_target(const struct cs_outside_target *target, cs_output_sink *sink);

static bool holds_gil(uint32_t thread_id) {
    uintptr_t state = cs_python_thread_state(thread_id);
    return state && !cs_python.free_threaded && cs_python_holds_gil(state);
}

static void prepare(void *fault) {
    cs_mappings_read();
    cs_adopt_library();
    if (cs_outside->signal.name) cs_describe_death(fault);
}

void crashscope_dump_target(const struct cs_outside_target *target, cs_output_sink *sink) {
    /* What was learnt of an earlier target does not hold for this one. */
    cs_outside_select(target);
    cs_outside_helpers =
        (struct cs_outside_helpers){holds_gil, cs_is_librarys_thread, cs_leave_our_handler};
    cs_rules_forget(0, UINTPTR_MAX);
    cs_python = (struct cs_python){.start = 0};

    /* Our own home folder is written as "~", and the target's, if it is another, as "~user". */
    cs_os_find_folders(&cs_settings.folders);
    cs_copy_string(cs_settings.folders.invokers_homes[1], target->home, CS_PATH_SIZE);
    cs_settings.started_unix = target->started_unix;

    struct cs_fault fault = {.name = NULL};
    struct cs_dump_request request = {.kind = "request", .is_from_outside = true};
    cs_os_attempt(prepare, &fault, 0);
    cs_output_to(sink);
    cs_write_steps(&(struct cs_trigger){fault.name ? &fault : NULL, fault.name ? NULL : &request},
                   false);
}
