#include "entry/levels.h"

#include "entry/python_allocators.h"
#include "entry/system.h"
#include "heap/check/faults.h"
#include "heap/leaks/scan.h"
#include "heap/model/features.h"
#include "heap/profile/history.h"
#include "heap/stacks/locations.h"
#include "heap/tables/baseline.h"
#include "heap/tables/blocks.h"
#include "heap/track/python_shutdown.h"
#include "heap/track/resources.h"
#include "monitor/heap_monitor.h"
#include "monitor/watchdog.h"
#include "os/fork.h"
#include "os/lock.h"
#include "state/dump_lock.h"
#include "state/settings.h"
#include "target/modules.h"

enum { TRACKING = CS_RECORDS_RECENT | CS_TRACKS | CS_PROFILES };

static const struct {
    const char *name;
    unsigned features;
} levels[] = {
    [CRASHSCOPE_HEAP_OFF] = {"off", 0},
    [CRASHSCOPE_HEAP_RECENT] = {"recent", CS_RECORDS_RECENT},
    [CRASHSCOPE_HEAP_TRACK] = {"track", TRACKING | CS_JUDGES_FREES},
    [CRASHSCOPE_HEAP_CHECK] = {"check", TRACKING | CS_JUDGES_FREES | CS_CHECKS},
};

static enum crashscope_heap chosen_level;
static unsigned leak_checks;
static cs_lock lock;

/* The process that is to leave a heap dump; not one that it forks. */
static _Atomic uint32_t reporting_process;
static struct cs_profile last_profile;

static bool level_tracks(enum crashscope_heap level) { return levels[level].features & CS_TRACKS; }

enum crashscope_heap cs_heap_level_named(const char *name) {
    for (size_t level = 0; level < CS_COUNT(levels); level++)
        if (strcmp(name, levels[level].name) == 0) return (enum crashscope_heap)level;
    return CRASHSCOPE_HEAP_RECENT;
}

enum crashscope_heap cs_heap_level_of_child(enum crashscope_heap level) {
    return level_tracks(level) ? CRASHSCOPE_HEAP_RECENT : level;
}

const char *cs_heap_refusal(enum crashscope_heap level) {
    if (level == CRASHSCOPE_HEAP_CHECK && !cs_settings.interposed) return CS_CHECK_REFUSAL;
    return NULL;
}

static void scan_at_end(struct cs_scan_request request) {
    last_profile.trigger = "exit";
    request.objects_followed = cs_python_allocators_are_followed();
    cs_scan(&last_profile, &request);
}

/* What the shutdown tears down, and much that it never frees, would all seem lost afterwards. */
static void before_python_shutdown(void *block) {
    if (reporting_process != cs_os_process_id()) return;
    cs_monitor_stop();
    scan_at_end((struct cs_scan_request){.held_pointer = (uintptr_t)block});
}

static void start_tracking(void) {
    cs_blocks_forget(0, UINTPTR_MAX);
    cs_regions_forget_freed();
    cs_resources_forget();
    cs_misuse_forget();
    cs_heap.failure = NULL;
    cs_os_hook_for_tracking(true);
    cs_os_tracking_starts();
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

static void stop_tracking(void) {
    cs_tracking_stop();
    cs_python_shutdown_test = NULL;
}

/* What this process cannot have is taken away. */
static unsigned possible_features(unsigned features) {
    /* Our canaries and quarantine would hide from AddressSanitizer the accesses that it finds. */
    if (features & CS_CHECKS && cs_module_symbol(NULL, "__asan_init"))
        features &= ~(unsigned)CS_CHECKS;
    if (!cs_os_sees_every_block()) features &= ~(unsigned)CS_JUDGES_FREES;
    return cs_heap.failure ? features & (CS_RECORDS_RECENT | CS_PROFILES) : features;
}

static void apply_level(void) {
    bool only_for_checks = leak_checks && !level_tracks(chosen_level);
    unsigned features = only_for_checks ? TRACKING : levels[chosen_level].features;
    bool tracks = features & CS_TRACKS, tracked = cs_heap_has(CS_PROFILES);
    if (features) cs_locations_start(tracks);
    cs_os_hook_allocator(features);
    if (tracks && !tracked) start_tracking();
    if (tracked && !tracks) {
        stop_tracking();
        cs_os_hook_for_tracking(false);
        cs_baseline_drop();
    }
    cs_settings.heap_level = levels[only_for_checks ? CRASHSCOPE_HEAP_TRACK : chosen_level].name;
    cs_heap_set_features(possible_features(features));
    set_reporting(level_tracks(chosen_level));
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
    return cs_heap.failure;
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

static void lower_level_in_child(void) {
    if (!cs_heap_has(CS_PROFILES)) return;
    stop_tracking();
    cs_misuse_forget();
    reporting_process = leak_checks = 0;
    chosen_level = cs_heap_level_of_child(chosen_level);
    cs_settings.heap_level = levels[chosen_level].name;
    cs_heap_set_features(levels[chosen_level].features);
}
CS_AFTER_FORK(lower_level_in_child);

void cs_heap_at_exit(void) {
    uint32_t process = reporting_process;
    if (!process || process != cs_os_process_id() || cs_has_crashed() ||
        !atomic_compare_exchange_strong(&reporting_process, &process, 0))
        return;
    cs_monitor_stop();
    cs_python_shutdown_test = NULL;
    if (!last_profile.trigger)
        scan_at_end((struct cs_scan_request){.dead_function = cs_os_exit_function()});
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
