#include "capture/steps.h"

#include "capture/format/definitions.h"
#include "capture/format/distributions.h"
#include "capture/format/output.h"
#include "capture/format/privacy.h"
#include "capture/format/python_names.h"
#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "capture/sections/sections.h"
#include "cpython/threading.h"
#include "state/isolation.h"
#include "target/mappings.h"
#include "target/unloaded.h"
#include "unwind/rules.h"

enum {
    FORMAT_VERSION = 1,
    MOST_TIMEOUTS = 2, /* after that many the rest is given up, so that the process dies promptly */
};

static void read_mappings(const struct cs_trigger *trigger) {
    cs_mappings_read_for(trigger->fault);
    cs_privacy_start(trigger->fault);
    if (!CS_OUTSIDE && trigger->fault) cs_note_modules_being_closed(cs_rules_forget);
}

static void read_interpreter(const struct cs_trigger *trigger) {
    (void)trigger;
    cs_python_find();
    cs_python_list_threads();
    cs_python_forget_thread_objects();
    cs_python_names_start();
}

/* For the sections that only one of the two builds has. */
#define INSIDE(section) (CS_OUTSIDE ? NULL : (section))
#define OUTSIDE(section) (CS_OUTSIDE ? (section) : NULL)

/* A crash dump must fit a bug tracker's comment. So a step may add `share` characters, and stops
 * when the dump has `ceiling`, which leaves room for the later ones. */
static const struct step {
    const char *name;
    cs_section *write;
    size_t share, ceiling;
} steps[] = {
    {"the process", cs_write_process, 7000, 7000},
    {"the list of threads", cs_find_threads, 0, 0},
    {"the list of mappings", read_mappings, 0, 0},
    {"the signal", cs_write_cause, 5000, 10000},
    {"the Python interpreter", read_interpreter, 0, 0},
    {"the first thread", cs_write_this_thread, 20000, 24000},
    {"the misuse", INSIDE(cs_write_misuse), 12000, 34000},
    {"the C++ exception", cs_write_exception, 4000, 36000},
    {"the mappings", cs_write_mappings, 4000, 38000},
    {"the freed objects", cs_write_freed_objects, 1000, 39000},
    {"the annotations", cs_write_annotations, 6000, 41000},
    {"the system", cs_write_system, 2000, 43000},
    {"the last allocations", cs_write_allocations, 12000, 47000},
    {"the other threads", cs_write_other_threads, 44000, 51000},
    {"the observer's notes", OUTSIDE(cs_write_observations), 4000, 54000},
    {"the other processes", cs_write_relatives, 1000, 52000},
    {"the tasks", cs_write_tasks, 16000, 54000},
    {"the names of threads", cs_write_thread_names, 3000, 54000},
    {"the copies of libraries", cs_write_library_copies, 3000, 54000},
    {"the extensions", cs_write_extensions, 1000, 54000},
    {"the distributions", cs_write_distributions, 8000, 55000},
    {"the other modules", cs_write_other_modules, 8000, 58000},
    {"the heap", cs_write_heap, 24000, 58000},
};

struct running_step {
    const struct step *step;
    const struct cs_trigger *trigger;
};

static void run_step(void *argument) {
    const struct running_step *running = argument;
    running->step->write(running->trigger);
}

static enum cs_attempt attempt(const struct step *step, const struct cs_trigger *trigger) {
    /* A program that goes on is in no hurry, and a timer's signal could reach it later. */
    enum cs_attempt outcome = cs_os_attempt(run_step, &(struct running_step){step, trigger},
                                            trigger->fault ? CS_STEP_LIMIT_MS : 0);
    if (outcome != CS_ATTEMPT_DONE) {
        CS_TEXT(note, 100);
        CS_TEXT_ADD(&note, "Reading ", step->name,
                    outcome == CS_ATTEMPT_FAULTED ? " faulted." : " took too long.");
        cs_note(note.data);
    }
    cs_output_flush();
    return outcome;
}

void cs_write_steps(const struct cs_trigger *trigger, bool unbounded) {
    cs_records_start();
    cs_definitions_start();
    cs_distributions_start();
    cs_stacks_start();
    cs_record("crashscope-dump");
    cs_field_decimal("version", FORMAT_VERSION);
    cs_field_text("kind", trigger->request ? trigger->request->kind : "crash");
    if (trigger->request && trigger->request->is_from_outside) cs_field_decimal("outside", 1);
    cs_record_end();
    int timeouts = 0;
    for (const struct step *step = steps; step < steps + CS_COUNT(steps); step++) {
        if (!step->write) continue;
        cs_records_limit(unbounded ? SIZE_MAX
                                   : CS_MIN(cs_output_size() + step->share, step->ceiling));
        timeouts += attempt(step, trigger) == CS_ATTEMPT_TIMED_OUT;
        if (timeouts == MOST_TIMEOUTS) return;
    }
    cs_records_finish();
}
