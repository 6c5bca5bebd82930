#include "capture/dump.h"

#include "capture/announce.h"
#include "capture/format/definitions.h"
#include "capture/format/distributions.h"
#include "capture/format/output.h"
#include "capture/format/privacy.h"
#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "capture/sections/sections.h"
#include "heap/model/features.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/settings.h"
#include "state/thread.h"
#include "target/mappings.h"
#include "target/threads.h"
#include "target/unloaded.h"
#include "unwind/rules.h"

enum { FORMAT_VERSION = 1, STEP_LIMIT_MS = 4000, MOST_TIMEOUTS = 2 };

static void read_mappings(const struct cs_trigger *trigger) {
    cs_mappings_read_for(trigger->fault);
    cs_privacy_start(trigger->fault);
    if (trigger->fault) cs_note_modules_being_closed(cs_rules_forget);
}

static void read_interpreter(const struct cs_trigger *trigger) {
    (void)trigger;
    cs_python_find();
    cs_python_list_threads();
}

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
    {"the misuse", cs_write_misuse, 12000, 34000},
    {"the C++ exception", cs_write_exception, 4000, 36000},
    {"the mappings", cs_write_mappings, 4000, 38000},
    {"the annotations", cs_write_annotations, 6000, 41000},
    {"the system", cs_write_system, 2000, 43000},
    {"the last allocations", cs_write_allocations, 12000, 47000},
    {"the other threads", cs_write_other_threads, 44000, 51000},
    {"the distributions", cs_write_distributions, 8000, 55000},
    {"the other modules", cs_write_other_modules, 8000, 58000},
    {"the heap", cs_write_heap, 8000, 58000},
};

struct job {
    struct cs_trigger trigger;
    cs_section *section;
    cs_fault_describer *describe;
    void *argument;
    const char *path;
};

static bool writing;

static void run_section(void *argument) {
    const struct job *job = argument;
    job->section(&job->trigger);
}

/* A program that goes on is in no hurry, and a timer's signal could reach it later. */
static enum cs_attempt attempt(struct job *job, cs_section *section) {
    job->section = section;
    return cs_os_attempt(run_section, job, job->trigger.fault ? STEP_LIMIT_MS : 0);
}

static void write_steps(struct job *job) {
    bool unbounded = !job->trigger.fault && cs_heap_has(CS_PROFILES);
    int timeouts = 0;
    for (const struct step *step = steps; step < steps + CS_COUNT(steps); step++) {
        cs_records_limit(unbounded ? SIZE_MAX
                                   : CS_MIN(cs_output_size() + step->share, step->ceiling));
        enum cs_attempt outcome = attempt(job, step->write);
        if (outcome != CS_ATTEMPT_DONE) {
            CS_TEXT(note, 100);
            CS_TEXT_ADD(&note, "Reading ", step->name,
                        outcome == CS_ATTEMPT_FAULTED ? " faulted." : " took too long.");
            cs_note(note.data);
        }
        cs_output_flush();
        timeouts += outcome == CS_ATTEMPT_TIMED_OUT;
        if (timeouts == MOST_TIMEOUTS) return;
    }
    cs_records_finish();
}

static void write_dump(void *argument) {
    struct job *job = argument;
    const struct cs_dump_request *request = job->trigger.request;
    cs_output_open(request ? request->route : CS_TO_FILE, request ? request->path : NULL);
    cs_records_start();
    cs_definitions_start();
    cs_distributions_start();
    cs_stacks_start();
    cs_record("crashscope-dump");
    cs_field_decimal("version", FORMAT_VERSION);
    cs_field_text("kind", request ? request->kind : "crash");
    cs_record_end();
    write_steps(job);
    job->path = cs_output_close();
}

static void describe_fault(void *argument) {
    const struct job *job = argument;
    job->describe((struct cs_fault *)job->trigger.fault, job->argument);
}

static void announce_crash(void *argument) {
    const struct job *job = argument;
    cs_announce(job->trigger.fault->name, job->path);
}

static void write_crash(void *argument) {
    enum { DUMP_LIMIT_MS = 3 * STEP_LIMIT_MS, TERMINAL_LIMIT_MS = 1000 };
    static struct cs_fault fault;
    struct job *job = argument;
    fault = (struct cs_fault){.name = NULL};
    job->trigger.fault = &fault;
    cs_mappings_read_early();
    cs_os_attempt(describe_fault, job, STEP_LIMIT_MS);
    if (!fault.name) return;
    if (!fault.may_survive) {
        cs_set_crashed();
        cs_os_allow_closing_descriptors();
    }
    cs_os_attempt(write_dump, job, DUMP_LIMIT_MS);
    job->section = cs_print_traceback;
    cs_os_attempt(run_section, job, TERMINAL_LIMIT_MS);
    cs_os_attempt(announce_crash, job, TERMINAL_LIMIT_MS);
}

static void write_requested(void *argument) {
    struct job *job = argument;
    const struct cs_dump_request *request = job->trigger.request;
    cs_os_attempt(write_dump, job, 0);
    cs_os_release_threads();
    if (request->announce && !(job->path && strcmp(job->path, CS_HANDED_TO_RUN) == 0))
        cs_announce(request->timeout_ms ? "hang" : "dump", job->path);
    if (job->path && job->path != request->path)
        cs_copy_string(request->path, job->path, CS_PATH_SIZE);
}

static void run_isolated(void (*write)(void *), struct job *job) {
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    writing = true;
    cs_os_run_isolated(write, job);
    writing = false;
    cs_activity_end(before);
}

void cs_dump_crash(cs_fault_describer *describe, void *argument) {
    static uint32_t dumped_process;
    cs_os_hold_signals();
    cs_set_dying();
    /* With the lock in hand, this may be a second signal on the way out, or a fault of our own. */
    if (cs_dump_lock_is_mine() ? writing || dumped_process == cs_os_process_id()
                               : !cs_dump_lock_within_deadline())
        return;
    dumped_process = cs_os_process_id();
    run_isolated(write_crash, &(struct job){.describe = describe, .argument = argument});
}

void cs_dump_last_words(cs_fault_describer *describe, void *argument) {
    uint64_t held = cs_dump_lock();
    run_isolated(write_crash, &(struct job){.describe = describe, .argument = argument});
    cs_os_release_threads();
    cs_dump_unlock(held);
}

bool cs_dump_now(const struct cs_dump_request *request) {
    struct job job = {.trigger.request = request};
    uint64_t held = cs_dump_lock();
    if (cs_settings.installed) run_isolated(write_requested, &job);
    cs_dump_unlock(held);
    return job.path;
}
