/* The heap levels, and what happens at the end of a tracked process. */
#include "heap/heap.h"

#include "entry/levels.h"
#include "entry/python_allocators.h"
#include "heap/check/faults.h"
#include "heap/check/guards.h"
#include "heap/leaks/scan.h"
#include "heap/profile/history.h"
#include "heap/tables/baseline.h"
#include "heap/tables/blocks.h"
#include "heap/tables/stack_tree.h"
#include "heap/track/resources.h"
#include "heap/track/tracker.h"
#include "monitor/heap_monitor.h"
#include "monitor/watchdog.h"
#include "os/lock.h"
#include "state/settings.h"
#include "target/modules.h"

static enum crashscope_heap chosen_level;
static unsigned leak_checks;
static cs_lock lock;

/* The process that is to leave a heap dump; not one that it forks. */
static _Atomic uint32_t reporting_process;
static struct cs_profile last_profile;

const char *cs_heap_refusal(enum crashscope_heap level) {
    if (level == CRASHSCOPE_HEAP_CHECK && !cs_os_interposed()) return CS_CHECK_REFUSAL;
    return NULL;
}

/* What the shutdown tears down, and much that it never frees, would all seem lost afterwards. */
static void before_python_shutdown(void *block) {
    if (reporting_process != cs_os_process_id()) return;
    cs_monitor_stop();
    last_profile.trigger = "exit";
    cs_scan(&last_profile, &(struct cs_scan_request){.held_pointer = (uintptr_t)block});
}

static void start_tracking(void) {
    cs_blocks_forget(0, UINTPTR_MAX);
    cs_regions_forget_freed();
    cs_resources_forget();
    cs_misuse_forget();
    cs_tracker.failure = NULL;
    cs_os_tracking_starts();
    cs_os_hook_resources(true);
    cs_os_hook_extensions();
    cs_baseline_take();
    cs_python_follow_allocators(before_python_shutdown);
}

static void set_reporting(bool on) {
    if (on == (reporting_process != 0)) return;
    reporting_process = on ? cs_os_process_id() : 0;
    if (!on) {
        cs_monitor_stop();
        cs_monitor_withdraw();
        return;
    }
    uint64_t held = cs_dump_lock();
    cs_history_clear();
    cs_profile_free(&last_profile);
    cs_dump_unlock(held);
    cs_os_watch_exit();
    cs_monitor_start();
}

static void apply_level(void) {
    enum crashscope_heap level =
        leak_checks ? CS_MAX(chosen_level, CRASHSCOPE_HEAP_TRACK) : chosen_level;
    bool tracks = level >= CRASHSCOPE_HEAP_TRACK;
    if (level != CRASHSCOPE_HEAP_OFF) cs_locations_start(tracks);
    cs_os_hook_allocator(level != CRASHSCOPE_HEAP_OFF);
    if (tracks && cs_settings.heap < CRASHSCOPE_HEAP_TRACK) start_tracking();
    if (!tracks && cs_settings.heap >= CRASHSCOPE_HEAP_TRACK) {
        cs_tracking_stop();
        cs_python_leave_allocators();
        cs_os_hook_resources(false);
        cs_baseline_drop();
    }
    cs_settings.heap = level;
    if (tracks && !cs_tracker.failure) {
        /* Our canaries and quarantine would hide from AddressSanitizer the accesses that it finds.
         */
        bool checks = level == CRASHSCOPE_HEAP_CHECK && !cs_module_symbol(NULL, "__asan_init");
        cs_tracker.mode = checks ? CS_TRACKING_CHECK : CS_TRACKING_TRACK;
        cs_tracker.judges_frees = chosen_level >= CRASHSCOPE_HEAP_TRACK && cs_os_sees_every_block();
    }
    set_reporting(chosen_level >= CRASHSCOPE_HEAP_TRACK);
}

void cs_heap_start(enum crashscope_heap level) {
    cs_lock_take(&lock);
    chosen_level = level;
    apply_level();
    cs_lock_release(&lock);
}

const char *cs_tracking_retain(void) {
    cs_lock_take(&lock);
    leak_checks++;
    apply_level();
    cs_lock_release(&lock);
    return cs_tracker.failure;
}

void cs_tracking_release(void) {
    cs_lock_take(&lock);
    if (leak_checks) leak_checks--;
    apply_level();
    cs_lock_release(&lock);
}

/* From 3.12, Python warns of a fork in a process with threads, which it counts just afterwards. Its
 * allocator's hook, which runs inside no lock of the C library, starts ours again. That may be
 * never if the program hangs, so a watchdog is not paused. */
void cs_heap_before_fork(void) {
    enum { FIRST_TO_WARN = 12 };
    if (reporting_process && cs_python.minor >= FIRST_TO_WARN && !cs_watchdog_is_set() &&
        cs_python_allocators_are_followed())
        cs_monitor_pause();
}

void cs_heap_after_fork(void) {
    cs_lock_release(&lock);
    if (!cs_tracking() && cs_settings.heap < CRASHSCOPE_HEAP_TRACK) return;
    cs_regions_after_fork();
    cs_stack_tree_after_fork();
    cs_guards_after_fork();
    cs_resources_after_fork();
    cs_monitor_after_fork();
    cs_tracking_stop();
    cs_python_leave_allocators();
    cs_misuse_forget();
    reporting_process = leak_checks = 0;
    cs_settings.heap = chosen_level = CS_MIN(chosen_level, CRASHSCOPE_HEAP_RECENT);
}

void cs_heap_at_exit(void) {
    uint32_t process = reporting_process;
    if (!process || process != cs_os_process_id() || process == cs_tracker.crashed_process ||
        !atomic_compare_exchange_strong(&reporting_process, &process, 0))
        return;
    cs_monitor_stop();
    cs_python_leave_allocators();
    if (!last_profile.trigger) {
        last_profile.trigger = "exit";
        cs_scan(&last_profile, &(struct cs_scan_request){.dead_function = cs_os_exit_function()});
    }
    if (cs_blocks_freeze()) {
        cs_note_damaged_blocks();
        cs_blocks_thaw();
    }
    cs_monitor_finish(&last_profile);
}

void cs_heap_before_exec(void) {
    if (!reporting_process || reporting_process != cs_os_process_id()) return;
    cs_monitor_stop();
    cs_monitor_withdraw();
}

void cs_heap_after_exec(void) {
    if (reporting_process && reporting_process == cs_os_process_id() && !last_profile.trigger)
        cs_monitor_start();
}
