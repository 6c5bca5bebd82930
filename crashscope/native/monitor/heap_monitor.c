#include "monitor/heap_monitor.h"

#include "base/text.h"
#include "capture/announce.h"
#include "capture/dump.h"
#include "heap/account/account.h"
#include "heap/check/guards.h"
#include "heap/check/misuse.h"
#include "heap/holders/holders.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/profile/history.h"
#include "heap/sample/peak.h"
#include "heap/tables/mapped.h"
#include "heap/track/mapped_memory.h"
#include "monitor/memory_watch.h"
#include "monitor/route.h"
#include "monitor/snapshot.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/journal.h"
#include "state/services.h"
#include "state/settings.h"

enum {
    PROFILES_PER_PERIOD = 4,
    LONGEST_PAUSE_MS = 1000,
    FIRST_PROFILE_MS = 50,
    FIRST_DUMP_MS = 1000,
    SHORTEST_DUMP_INTERVAL_MS = 1000,
    LONGEST_DUMP_INTERVAL_MS = 5000,
    MUCH_MAPPED = 4 << 20, /* from here, analysis/heap/gaps.py suspects an allocator of its own */
    REST_FACTOR = 50,      /* the thread rests this many times as long as it works */
};

/* Rises at each start and stop, which tells an earlier thread to end. */
static _Atomic uint32_t session;
static _Atomic bool running, shares_descriptors;

/* Held while the thread checks its session and acts on that. */
static cs_lock lock;

/* Held while it searches for holders. That reads memory which may be gone, so the signal handler
 * must stay until it has given up. */
static cs_lock searching;

/* It is kept when the thread is ended for a moment, and another takes its place. */
static struct {
    _Atomic uint64_t next_profile_ms;
    uint64_t next_dump_ms, dumped_bytes;
} schedule;

static uint64_t uptime_ms(void) { return cs_os_monotonic_ms() - cs_settings.started_ms; }

/* A process that is about to be killed for its memory cannot wait for the next dump. */
static bool is_dump_due(const struct cs_profile *profile) {
    enum { SURGE = 64 << 20 };
    uint64_t surge = CS_MAX(schedule.dumped_bytes / 4, (uint64_t)SURGE);
    return strcmp(cs_settings.path, "-") != 0 &&
           (profile->time_ms >= schedule.next_dump_ms ||
            profile->bytes + cs_mapped_bytes() > schedule.dumped_bytes + surge);
}

bool cs_dump_profile(struct cs_profile *profile, enum cs_route route, char *path) {
    return cs_dump_now(&(struct cs_dump_request){.kind = "heap",
                                                 .route = *path ? CS_TO_REPLACE : route,
                                                 .without_threads = true,
                                                 .profile = profile,
                                                 .path = path});
}

void cs_monitor_add_account(struct cs_profile *profile) {
    uint64_t held = cs_dump_lock();
    cs_account_take(profile);
    cs_dump_unlock(held);
}

static void dump(struct cs_profile *profile) {
    uint64_t start = uptime_ms();
    cs_monitor_add_account(profile);
    cs_snapshot_write(profile, NULL);
    enum { DUMPS_PER_UPTIME = 32 }; /* an old process changes slowly */
    uint64_t interval = CS_MIN(start / DUMPS_PER_UPTIME, (uint64_t)LONGEST_DUMP_INTERVAL_MS);
    interval = CS_MAX(interval, (uint64_t)SHORTEST_DUMP_INTERVAL_MS);
    schedule.next_dump_ms = start + CS_MAX(interval, (uptime_ms() - start) * REST_FACTOR);
    schedule.dumped_bytes = profile->bytes + cs_mapped_bytes();
}

/* A short run with many blocks must still get enough profiles for a trend. */
static uint64_t rest_after(const struct cs_profile *profile, uint64_t work_us) {
    enum { LEAST_FACTOR = 5, PROFILES_PER_RUN = 12, YOUNG_MS = 1000 };
    uint64_t now = uptime_ms(), age = now - CS_MIN(now, cs_history_start_of_work_ms(profile));
    uint64_t longest = now < YOUNG_MS ? YOUNG_MS - now : age / PROFILES_PER_RUN;
    uint64_t rest = CS_MIN(work_us * REST_FACTOR / 1000, longest);
    return CS_MAX(rest, work_us * LEAST_FACTOR / 1000);
}

/* Returns how long to pause. The blocks are counted with no lock that a crash would wait for. */
static uint64_t take_profile(uint32_t own_session) {
    struct cs_profile profile = {.occasion = "running"};
    struct cs_totals sites = {.incomplete = false};
    uint64_t start = cs_os_cpu_time_us();
    cs_mapped_measure();
    if (cs_heap_has(CS_TRACKS)) cs_profile_take(&profile, true);
    cs_sum_sites(&profile, &sites, true);
    uint64_t pause = rest_after(&profile, cs_os_cpu_time_us() - start);
    cs_lock_take(&lock);
    if (session == own_session) {
        cs_memory_watch_step(0, NULL);
        uint64_t held = cs_dump_lock();
        if (profile.taken && !profile.live.incomplete && !sites.incomplete)
            cs_history_add(&profile, &sites);
        pause = CS_MAX(
            pause, CS_MIN(cs_history.period_ms / PROFILES_PER_PERIOD, (uint64_t)LONGEST_PAUSE_MS));
        cs_dump_unlock(held);
        profile.time_ms = profile.taken ? profile.time_ms : uptime_ms();
        if (is_dump_due(&profile)) dump(&profile);
    }
    cs_lock_release(&lock);
    cs_lock_take(&searching);
    if (profile.taken && session == own_session) cs_holders_follow(&profile, &session, own_session);
    cs_lock_release(&searching);
    cs_totals_free(&sites);
    cs_profile_free(&profile);
    return pause;
}

/* Looks whether the program is in a call of a linked allocator's library, and returns how long it
 * may be until the next look. The lock keeps the fault handler installed. */
static unsigned look_for_use(uint32_t own_session) {
    enum { SHORT_PAUSE_MS = 2 };
    cs_lock_take(&lock);
    bool is_busy = session == own_session && cs_mapped_look_for_use();
    cs_lock_release(&lock);
    return is_busy ? SHORT_PAUSE_MS : LONGEST_PAUSE_MS;
}

static void monitor(void) {
    uint32_t own_session = session;
    cs_os_mark_this_stack();
    if (!shares_descriptors) cs_os_use_own_descriptors();
    while (running && session == own_session && cs_os_service_goes_on(&session)) {
        uint64_t longest = look_for_use(own_session);
        uint64_t now = uptime_ms(), next = schedule.next_profile_ms;
        if (now < next)
            cs_os_wait(&session, own_session, (unsigned)CS_MIN(next - now, longest));
        else
            schedule.next_profile_ms = now + take_profile(own_session);
    }
}

static void end_session(bool goes_on) {
    bool taken = cs_lock_take(&lock);
    running = goes_on;
    session++;
    if (taken) cs_lock_release(&lock);
    cs_os_wake(&session);
}

static void next_session(void) {
    end_session(true);
    cs_os_start_service(monitor, "crashscope-heap");
}

static void share_descriptors(void) {
    shares_descriptors = true;
    if (running && cs_heap_has(CS_TRACKS)) next_session();
}

void cs_monitor_start(void) {
    cs_os_prepare_own_descriptors(share_descriptors);
    schedule.next_profile_ms = uptime_ms() + FIRST_PROFILE_MS;
    schedule.next_dump_ms = uptime_ms() + FIRST_DUMP_MS;
    schedule.dumped_bytes = 0;
    next_session();
}

void cs_monitor_stop(void) {
    end_session(false);
    if (cs_lock_take(&searching)) cs_lock_release(&searching);
}

/* Whether a process grew is for the report to judge, unless it ended before its first snapshot. */
static bool is_clean(const struct cs_profile *profile) {
    enum { LARGE = 64 << 20 }; /* a report shows the heap of such a process */
    struct cs_peak peak;
    cs_peak_read(&peak);
    bool saw_everything = profile->scanned && !cs_os_malloc_is_replaced() &&
                          !cs_guards_were_refused() && !cs_guards_fell_short() &&
                          !cs_objects_were_sampled() && profile->mapped_bytes < MUCH_MAPPED;
    return saw_everything && !profile->lost.sums.count && !cs_misuse_at(0) &&
           profile->time_ms < FIRST_DUMP_MS && peak.bytes < LARGE;
}

void cs_monitor_finish(struct cs_profile *profile) {
    char path[CS_PATH_SIZE] = "";
    if (cs_settings.is_descendant && is_clean(profile)) {
        cs_snapshots_close();
        cs_journal_event("clean", cs_os_process_id(), NULL);
        return;
    }
    /* `crashscope run` may end while the dump is being written. The second try then finds that. */
    bool written = cs_dump_profile(profile, cs_monitor_route, path) ||
                   (cs_monitor_route == CS_TO_RUN && cs_dump_profile(profile, CS_TO_FILE, path));
    if (written) cs_snapshots_close();
    if (strcmp(path, CS_HANDED_TO_RUN) != 0) cs_announce("heap report", written ? path : NULL);
}

static void forget_parents_thread(void) { running = shares_descriptors = false; }
CS_AFTER_FORK(forget_parents_thread);
