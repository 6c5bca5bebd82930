#include "capture/dump.h"

#include "capture/announce.h"
#include "capture/format/output.h"
#include "capture/sections/sections.h"
#include "capture/steps.h"
#include "heap/model/features.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/journal.h"
#include "state/settings.h"
#include "state/thread.h"
#include "target/mappings.h"
#include "target/threads.h"

struct job {
    struct cs_trigger trigger;
    cs_fault_describer *describe;
    void *argument;
    const char *path;
};

static bool writing;

static void write_dump(void *argument) {
    struct job *job = argument;
    const struct cs_dump_request *request = job->trigger.request;
    cs_output_open(request ? request->route : CS_TO_FILE, request ? request->path : NULL);
    cs_write_steps(&job->trigger, request && cs_heap_has(CS_PROFILES));
    job->path = cs_output_close();
}

static void describe_fault(void *argument) {
    const struct job *job = argument;
    job->describe((struct cs_fault *)job->trigger.fault, job->argument);
}

static void print_traceback(void *argument) {
    const struct job *job = argument;
    /* A report has the same frames and more. */
    if (!job->path || !cs_journal_reports_here()) cs_print_traceback(&job->trigger);
}

static void announce_crash(void *argument) {
    const struct job *job = argument;
    cs_announce(job->trigger.fault->name, job->path);
}

static void write_crash(void *argument) {
    enum { DUMP_LIMIT_MS = 3 * CS_STEP_LIMIT_MS, TERMINAL_LIMIT_MS = 1000 };
    static struct cs_fault fault;
    struct job *job = argument;
    fault = (struct cs_fault){.name = NULL};
    job->trigger.fault = &fault;
    cs_mappings_read_early();
    cs_os_attempt(describe_fault, job, CS_STEP_LIMIT_MS);
    if (!fault.name) return;
    if (!fault.may_survive) {
        cs_set_crashed();
        cs_os_allow_closing_descriptors();
    }
    cs_os_attempt(write_dump, job, DUMP_LIMIT_MS);
    cs_os_attempt(print_traceback, job, TERMINAL_LIMIT_MS);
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
