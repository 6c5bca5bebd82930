#include "entry/levels.h"

#include "entry/python_allocators.h"
#include "entry/python_sampling.h"
#include "entry/system.h"
#include "heap/check/faults.h"
#include "heap/check/guards.h"
#include "heap/check/misuse.h"
#include "heap/holders/holders.h"
#include "heap/leaks/scan.h"
#include "heap/model/features.h"
#include "heap/profile/history.h"
#include "heap/sample/sampler.h"
#include "heap/stacks/locations.h"
#include "heap/tables/baseline.h"
#include "heap/tables/blocks.h"
#include "heap/tables/mapped.h"
#include "heap/track/descriptors.h"
#include "heap/track/mapped_memory.h"
#include "heap/track/mappings.h"
#include "heap/track/python_shutdown.h"
#include "monitor/heap_monitor.h"
#include "monitor/memory_watch.h"
#include "monitor/snapshot.h"
#include "os/fork.h"
#include "os/lock.h"
#include "state/dump_lock.h"
#include "state/journal.h"
#include "state/services.h"
#include "state/settings.h"
#include "target/modules.h"

enum {
    TRACKING = CS_RECORDS_RECENT | CS_TRACKS | CS_PROFILES,
    CHECKING = TRACKING | CS_SAMPLES | CS_JUDGES_FREES | CS_CHECKS,
};

static const struct {
    const char *name;
    unsigned features;
} levels[] = {
    [CRASHSCOPE_HEAP_OFF] = {"off", 0},
    [CRASHSCOPE_HEAP_RECENT] = {"recent", CS_RECORDS_RECENT | CS_SAMPLES},
    [CRASHSCOPE_HEAP_TRACK] = {"track", TRACKING | CS_SAMPLES | CS_JUDGES_FREES},
    [CRASHSCOPE_HEAP_CHECK] = {"check", CHECKING},
    [CRASHSCOPE_HEAP_STRICT] = {"strict", CHECKING | CS_GUARDS_ALL},
};

static enum crashscope_heap chosen_level;
static unsigned leak_checks;
static cs_lock lock;

/* The process that is yet to leave its last heap dump, or 0. A child of vfork() sees it too. */
static _Atomic uint32_t reporting_process;
static struct cs_profile last_profile;

static bool level_tracks(enum crashscope_heap level) { return levels[level].features & CS_TRACKS; }

enum crashscope_heap cs_heap_level_named(const char *name) {
    for (size_t level = 0; level < CS_COUNT(levels); level++)
        if (strcmp(name, levels[level].name) == 0) return (enum crashscope_heap)level;
    return CRASHSCOPE_HEAP_RECENT;
}

enum crashscope_heap cs_heap_level_of_child(enum crashscope_heap level) {
    return cs_settings.spares_children && level_tracks(level) ? CRASHSCOPE_HEAP_RECENT : level;
}

const char *cs_heap_refusal(enum crashscope_heap level) {
    if (level >= CRASHSCOPE_HEAP_CHECK && !cs_settings.interposed) return CS_CHECK_REFUSAL;
    return NULL;
}

static void scan_at_end(struct cs_scan_request request) {
    last_profile.occasion = "exit";
    request.objects_followed = cs_python_allocators_are_hooked();
    cs_mapped_measure();
    /* A scan reads untouched pages, which then seem resident. A tree may have thousands of small
     * processes, few of which leave a dump, so those are spared the time. */
    enum { SMALL = 4 << 20 };
    if (!cs_settings.is_descendant || cs_samples_bytes() + cs_mapped_bytes() >= SMALL)
        cs_monitor_add_account(&last_profile);
    cs_scan(&last_profile, &request);
    if (last_profile.taken) cs_holders_find_at_end(&last_profile);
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
    cs_descriptors_forget();
    cs_tracked_mappings_forget();
    cs_misuse_forget();
    cs_heap.failure = NULL;
    cs_os_hook_for_tracking(true);
    cs_os_tracking_starts();
    cs_baseline_take();
    cs_python_follow_allocators(before_python_shutdown);
}

static void start_monitor(void) {
    uint64_t held = cs_dump_lock();
    cs_history_clear();
    cs_holders_forget();
    cs_profile_free(&last_profile);
    cs_dump_unlock(held);
    cs_monitor_start();
}

/* Tells `crashscope run` that we have started, so that it notices if no last dump comes. */
static void start_reporting(void) {
    reporting_process = cs_os_process_id();
    if (!cs_settings.journal[0]) return;
    char program[CS_PATH_SIZE];
    cs_os_program_path(program, sizeof program);
    CS_TEXT(detail, CS_PATH_SIZE);
    cs_text_add_decimal(&detail, cs_os_parent_id());
    CS_TEXT_ADD(&detail, " ", program);
    cs_journal_event("start", reporting_process, detail.data);
}

static void set_reporting(bool on) {
    if (on == (reporting_process != 0)) return;
    cs_os_watch_endings(on);
    if (on) {
        start_reporting();
        start_monitor();
    } else {
        reporting_process = 0;
        cs_monitor_stop();
        cs_snapshot_withdraw();
    }
}

static void stop_tracking(void) {
    cs_tracking_stop();
    cs_mapped_forget();
    cs_python_shutdown_test = NULL;
}

static void start_sampling(void) {
    cs_sampler_prepare();
    cs_memory_watch_start(cs_os_catch_ending_signals);
    cs_after_sample = cs_memory_watch_step;
    cs_snapshots_reopen();
    if (!cs_heap_has(CS_TRACKS)) cs_python_sample_objects();
}

static void stop_sampling(void) {
    cs_sampler_forget();
    cs_snapshots_close();
}

/* What this process cannot have is taken away. */
static unsigned possible_features(unsigned features) {
    /* Our canaries and quarantine would hide from AddressSanitizer the accesses that it finds. */
    if (features & CS_CHECKS && cs_module_symbol(NULL, "__asan_init"))
        features &= ~(unsigned)(CS_CHECKS | CS_GUARDS_ALL);
    if (cs_os_has_own_filter()) features &= ~(unsigned)CS_SAMPLES;
    if (!cs_os_sees_every_block()) features &= ~(unsigned)CS_JUDGES_FREES;
    return cs_heap.failure ? features & (CS_RECORDS_RECENT | CS_SAMPLES | CS_PROFILES) : features;
}

static void apply_level(void) {
    bool only_for_leak_checks = leak_checks && !level_tracks(chosen_level);
    unsigned features = levels[chosen_level].features | (only_for_leak_checks ? TRACKING : 0);
    bool sampled = cs_heap_has(CS_SAMPLES);
    bool tracks = features & CS_TRACKS, tracked = cs_heap_has(CS_PROFILES);
    if (features) cs_locations_start(tracks);
    cs_os_hook_allocator(features);
    if (features & CS_GUARDS_ALL && !cs_heap_has(CS_GUARDS_ALL)) cs_guards_plan_for_all();
    if (tracks && !tracked) start_tracking();
    if (tracked && !tracks) {
        stop_tracking();
        cs_os_hook_for_tracking(false);
        cs_baseline_drop();
    }
    cs_settings.heap_level =
        levels[only_for_leak_checks ? CRASHSCOPE_HEAP_TRACK : chosen_level].name;
    cs_heap_set_features(possible_features(features));
    if (cs_heap_has(CS_CHECKS)) cs_os_hook_for_checking();
    set_reporting(level_tracks(chosen_level));
    if (features & CS_SAMPLES && !sampled) start_sampling();
    if (sampled && !(features & CS_SAMPLES)) stop_sampling();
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

/* A child goes on tracking, and answers only for what it allocates itself. Leak checks that were
 * open end with the threads that would have closed them. */
static void inherit_level(void) {
    cs_settings.is_descendant = true;
    cs_settings.started_ms = cs_os_monotonic_ms();
    if (!cs_heap_has(CS_PROFILES)) return;
    cs_misuse_forget();
    leak_checks = 0;
    cs_heap.own_checkpoint = ++cs_heap.checkpoints;
    /* A process that has been scanned for the last time has begun to tear its heap down. */
    bool goes_on = reporting_process && !last_profile.occasion && !cs_settings.spares_children;
    reporting_process = 0;
    if (goes_on) {
        start_reporting();
        return;
    }
    stop_tracking();
    if (level_tracks(chosen_level)) chosen_level = CRASHSCOPE_HEAP_RECENT;
    cs_settings.heap_level = levels[chosen_level].name;
    cs_heap_set_features(levels[chosen_level].features);
}
CS_AFTER_FORK(inherit_level);

static bool is_reporting(void) {
    return reporting_process && reporting_process == cs_os_process_id();
}

void cs_heap_resume_in_child(void) {
    if (is_reporting()) start_monitor();
}

void cs_heap_before_death(void) {
    if (!level_tracks(chosen_level)) cs_snapshots_close();
}

void cs_heap_at_end(uintptr_t exit_function) {
    uint32_t process = reporting_process;
    cs_heap_before_death();
    if (!is_reporting() || cs_has_crashed() ||
        !atomic_compare_exchange_strong(&reporting_process, &process, 0))
        return;
    cs_monitor_stop();
    cs_python_shutdown_test = NULL;
    if (!last_profile.occasion)
        scan_at_end((struct cs_scan_request){.dead_function = exit_function});
    if (cs_blocks_freeze()) {
        cs_note_damaged_blocks();
        cs_blocks_thaw();
    }
    cs_monitor_finish(&last_profile);
}

void cs_heap_at_exit(void) { cs_heap_at_end(cs_os_exit_function()); }

/* A child of vfork() is about to become a descendant like any other. */
static bool run_expects_report(void) {
    return is_reporting() || (reporting_process && !cs_settings.spares_children);
}

void cs_heap_before_exec(const char *path) {
    if (run_expects_report()) cs_journal_event("exec", cs_os_process_id(), path);
    if (is_reporting()) cs_monitor_stop();
    cs_snapshots_close();
}

void cs_heap_after_exec(void) {
    cs_snapshots_reopen();
    if (run_expects_report()) cs_journal_event("exec-failed", cs_os_process_id(), NULL);
    if (is_reporting() && !last_profile.occasion) cs_monitor_start();
}

void cs_heap_after_spawn(uint32_t child, const char *path) {
    if (reporting_process && !cs_settings.spares_children) cs_journal_event("spawn", child, path);
}
