/* The one function that the outside build exports. crashscope/outside.py calls it. */
#include "capture/format/outside/output.h"
#include "capture/steps.h"
#include "cpython/interpreter.h"
#include "state/settings.h"
#include "target/outside/target.h"
#include "unwind/rules.h"

/* One thread may call it at a time. */
CS_EXPORT void crashscope_dump_target(const struct cs_outside_target *target, cs_output_sink *sink);

void crashscope_dump_target(const struct cs_outside_target *target, cs_output_sink *sink) {
    /* What was learnt of an earlier target does not hold for this one. */
    cs_outside_select(target);
    cs_rules_forget(0, UINTPTR_MAX);
    cs_python = (struct cs_python){.start = 0};

    /* Our own home folder is written as "~", and the target's, if it is another, as "~user". */
    cs_os_find_folders(&cs_settings.folders);
    cs_copy_string(cs_settings.folders.invokers_homes[1], target->home, CS_PATH_SIZE);
    cs_settings.started_unix = target->started_unix;

    cs_output_to(sink);
    cs_write_steps(&(struct cs_trigger){.request = &(struct cs_dump_request){.kind = "request"}},
                   false);
}
