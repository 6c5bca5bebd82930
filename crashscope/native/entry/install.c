/* Installing and uninstalling, and the rest of the public interface but for leak checks. */
#include "entry/install.h"

#include "capture/dump.h"
#include "capture/sections/sections.h"
#include "cpython/authors.h"
#include "cpython/entry_point.h"
#include "cpython/interpreter.h"
#include "entry/levels.h"
#include "entry/system.h"
#include "monitor/memory_watch.h"
#include "monitor/route.h"
#include "monitor/watchdog.h"
#include "os/lock.h"
#include "state/dump_lock.h"
#include "state/settings.h"
#include "target/modules.h"

static const char default_path[] = "core.txt";

static cs_lock lock;
static bool wanted;        /* by the program, or by `crashscope run` */
static unsigned borrowers; /* leak checks, which need the handler for as long as they last */

static const char *set_path(const char *path) {
    char absolute[CS_PATH_SIZE] = "-";
    if (!*cs_file_name(path)) return "the dump's path must end in a file name";
    if (strcmp(path, "-") != 0 && !cs_make_absolute(absolute, path))
        return "the dump's path is too long";
    uint64_t held = cs_dump_lock();
    cs_copy_string(cs_settings.path, absolute, sizeof cs_settings.path);
    cs_os_find_folders(&cs_settings.folders);
    bool is_runs_path = strcmp(absolute, cs_os_variable("CRASHSCOPE_DUMP")) == 0;
    cs_monitor_route = is_runs_path ? CS_TO_RUN : CS_TO_FILE;
    cs_dump_unlock(held);
    return NULL;
}

static void start(void) {
    if (!cs_settings.installed) {
        cs_settings.started_ms = cs_os_monotonic_ms();
        if (!cs_settings.started_unix) cs_settings.started_unix = cs_os_unix_time();
        cs_os_start();
        cs_settings.installed = true;
    }
    cs_os_start_this_thread();
    cs_python_find();
    if (cs_python.start && !cs_settings.interposed) cs_module_pin(cs_python.start);
}

/* Under `crashscope run`, what its user chose stands unless the program asks for something else. */
static const char *install(const char *path, enum crashscope_heap heap, int64_t timeout_ms) {
    bool under_run = cs_settings.under_run, is_first = !wanted;
    if (is_first && heap == CRASHSCOPE_KEEP) heap = CRASHSCOPE_HEAP_RECENT;
    if (under_run) heap = CRASHSCOPE_KEEP;
    const char *error = cs_heap_refusal(heap);
    if (!error && (path || is_first)) error = set_path(path ? path : default_path);
    if (error) return error;
    start();
    wanted = true;
    if (heap != CRASHSCOPE_KEEP) cs_heap_start(heap);
    bool sets_timeout = under_run ? timeout_ms > 0 : timeout_ms != CRASHSCOPE_KEEP;
    if (sets_timeout && !cs_watchdog_set((uint64_t)timeout_ms))
        return "the thread for the hang timeout could not be started";
    return NULL;
}

CS_EXPORT const char *crashscope_install(const char *path, enum crashscope_heap heap,
                                         double hang_timeout) {
    static const double longest_timeout = 1e12;
    if (heap < CRASHSCOPE_KEEP || heap > CRASHSCOPE_HEAP_STRICT)
        return "there is no such heap level";
    int64_t timeout_ms = CRASHSCOPE_KEEP;
    if (hang_timeout >= 0 && hang_timeout < longest_timeout)
        timeout_ms = (int64_t)(hang_timeout * 1000 + (hang_timeout > 0 ? 0.999 : 0));
    else if (hang_timeout != (double)CRASHSCOPE_KEEP)
        return "the hang timeout must be a positive number of seconds";
    cs_lock_take(&lock);
    const char *error = install(path, heap, timeout_ms);
    cs_lock_release(&lock);
    return error;
}

static void stop_unless_needed(void) {
    if (!cs_settings.installed || wanted || borrowers) return;
    /* A dump that is under way needs the handler. */
    uint64_t held = cs_dump_lock();
    cs_settings.installed = false;
    cs_dump_unlock(held);
    cs_os_stop();
}

CS_EXPORT void crashscope_uninstall(void) {
    cs_lock_take(&lock);
    cs_watchdog_set(0);
    if (wanted && !cs_settings.under_run) {
        wanted = false;
        cs_heap_start(CRASHSCOPE_HEAP_OFF);
        stop_unless_needed();
    }
    cs_lock_release(&lock);
}

const char *cs_installation_borrow(void) {
    cs_lock_take(&lock);
    const char *error = cs_settings.installed ? NULL : set_path(default_path);
    if (!error && !cs_settings.installed) start();
    borrowers += !error;
    cs_lock_release(&lock);
    return error;
}

void cs_installation_return(void) {
    cs_lock_take(&lock);
    if (borrowers) borrowers--;
    stop_unless_needed();
    cs_lock_release(&lock);
}

/* For crashscope/workers.py: the next install only passes on the settings of a parent. */
CS_EXPORT void crashscope_python_worker(void) { cs_settings.is_descendant = true; }

/* For crashscope/runtime.py. The library takes a list with commas, and a command as
 * cpython/entry_point.h has it. */
CS_EXPORT const char *crashscope_python_packages(const char *list) {
    return cs_authors_add_packages(list) ? NULL : "too many packages were named";
}

CS_EXPORT void crashscope_python_command(const char *command, int is_ancestors) {
    cs_read_entry_point(command, is_ancestors);
}

CS_EXPORT const char *crashscope_annotate(const char *key, const char *value) {
    return cs_annotate(key, value);
}

CS_EXPORT void crashscope_set_memory_limit(unsigned long long bytes) {
    cs_memory_watch_set_limit(bytes);
}

CS_EXPORT void crashscope_heartbeat(void) { cs_heartbeat(); }

/* For crashscope/deadlines.py. With nothing installed there is no deadline, and the handle is 0. */
CS_EXPORT uint64_t crashscope_python_deadline(uint64_t limit_ms, uintptr_t task) {
    if (!cs_settings.installed) return 0;
    return cs_watchdog_add_deadline((struct cs_deadline){.limit_ms = limit_ms, .task = task});
}

/* For the pytest plugin. */
CS_EXPORT uint64_t crashscope_python_fatal_deadline(uint64_t limit_ms, int signal,
                                                    uint32_t grace_ms) {
    if (!cs_settings.installed) return 0;
    return cs_watchdog_add_deadline((struct cs_deadline){
        .limit_ms = limit_ms, .is_fatal = true, .signal = signal, .grace_ms = grace_ms});
}

CS_EXPORT void crashscope_python_deadline_met(uint64_t handle) { cs_deadline_remove(handle); }

CS_EXPORT const char *crashscope_write_dump(char *path, size_t size) {
    char written[CS_PATH_SIZE];
    if (!cs_settings.installed) return "crashscope is not installed";
    if (!cs_dump_now(
            &(struct cs_dump_request){.kind = "request", .caller = CS_CALLER(), .path = written}))
        return "the dump could not be written to its folder, the temporary folder or standard "
               "error";
    if (path && size) cs_copy_string(path, written, size);
    return NULL;
}

static uint64_t number_from(const char *variable) {
    const char *text = cs_os_variable(variable);
    return cs_parse_number(&text, 10);
}

/* The variables are those that crashscope/launch/environment.py sets. */
void cs_install_for_run(void) {
    const char *path = cs_os_variable("CRASHSCOPE_DUMP");
    if (!*path || !cs_settings.interposed || cs_settings.under_run) return;
    cs_copy_string(cs_settings.journal, cs_os_variable("CRASHSCOPE_JOURNAL"),
                   sizeof cs_settings.journal);
    /* The launched process keeps its parent across exec. */
    cs_settings.runner = (uint32_t)number_from("CRASHSCOPE_RUNNER");
    cs_settings.is_descendant = cs_settings.runner != cs_os_parent_id();
    cs_settings.spares_children = strcmp(cs_os_variable("CRASHSCOPE_CHILDREN"), "0") == 0;
    cs_settings.keeps_going = number_from("CRASHSCOPE_KEEP_GOING");
    cs_settings.alignment = (size_t)number_from("CRASHSCOPE_ALIGNMENT");
    enum crashscope_heap heap = cs_heap_level_named(cs_os_variable("CRASHSCOPE_HEAP"));
    bool is_spared = cs_settings.is_descendant && cs_settings.spares_children;
    install(path, is_spared ? cs_heap_level_of_child(heap) : heap, 0);
    cs_settings.under_run = cs_settings.installed;
    cs_authors_add_packages(cs_os_variable("CRASHSCOPE_PACKAGES"));
    cs_memory_watch_set_limit(number_from("CRASHSCOPE_MEMORY_LIMIT"));
    if (cs_settings.installed && !is_spared) cs_watchdog_set(number_from("CRASHSCOPE_HANG_MS"));
}
