#include "monitor/watchdog.h"

#include "capture/dump.h"
#include "cpython/interpreter.h"
#include "monitor/overruns.h"
#include "monitor/route.h"
#include "monitor/signs_of_life.h"
#include "os/fork.h"
#include "os/os.h"
#include "state/services.h"
#include "state/settings.h"

enum {
    LONGEST_SLEEP_MS = 1000,
    OVERSLEPT_MS = 500,
    LONGEST_LEAD_MS = 1000,
    LOOKS_PER_TIMEOUT = 8, /* for signs of life */
    /* A job with long spells of computing must not fill the folder. */
    MOST_DUMPS_WITHOUT_HEARTBEATS = 8,
};

static _Atomic uint64_t timeout, last_heartbeat;
static _Atomic uint64_t next_look; /* a deadline that is due later need not wake the thread */
static _Atomic uint32_t changes;
static atomic_bool watching, sends_heartbeats, uses_deadlines;

/* The watching thread's own. It outlasts a pause, after which another thread goes on. */
static struct progress {
    uint64_t dumped_heartbeat;       /* the heartbeat whose silence has been dumped */
    uint64_t last_sign, dumped_sign; /* the same for the main thread's signs of life */
    unsigned dumps_without_heartbeats;
} progress;

static void restart_timeout(void) {
    atomic_store_explicit(&last_heartbeat, cs_os_monotonic_ms(), memory_order_relaxed);
}

void cs_heartbeat(void) {
    atomic_store_explicit(&sends_heartbeats, true, memory_order_relaxed);
    restart_timeout();
}

static void dump_hang(uint64_t limit, bool is_active) {
    static char path[CS_PATH_SIZE];
    cs_dump_now(&(struct cs_dump_request){.kind = "hang",
                                          .route = cs_monitor_route,
                                          .timeout_ms = limit,
                                          .is_active = is_active,
                                          .announce = true,
                                          .path = path});
}

/* Returns how long to sleep before the next look. */
static uint64_t look_at_heartbeats(uint64_t limit) {
    uint64_t heartbeat = last_heartbeat, silence = cs_os_monotonic_ms() - heartbeat;
    if (silence < limit) return limit - silence;
    if (heartbeat != progress.dumped_heartbeat) {
        progress.dumped_heartbeat = heartbeat;
        dump_hang(limit, false);
    }
    return limit;
}

static uint64_t look_for_signs_of_life(uint64_t limit) {
    uint64_t started = last_heartbeat, now = cs_os_monotonic_ms();
    uint64_t interval = CS_MAX(limit / LOOKS_PER_TIMEOUT, (uint64_t)1);
    progress.last_sign = cs_os_shows_signs_of_life() ? now : CS_MAX(progress.last_sign, started);
    /* Under `run` the first timeout is dumped even if the program shows signs of life. */
    bool is_first_due =
        cs_settings.under_run && now - started >= limit && started != progress.dumped_heartbeat;
    bool is_stuck = now - progress.last_sign >= limit && progress.last_sign != progress.dumped_sign;
    if ((is_first_due || is_stuck) &&
        progress.dumps_without_heartbeats++ < MOST_DUMPS_WITHOUT_HEARTBEATS) {
        /* Only the last quarter of the timeout counts, since a program may have spent the rest on
         * getting to where it hangs. */
        bool is_active = now - progress.last_sign < limit / 4;
        progress.dumped_heartbeat = started;
        if (!is_active) progress.dumped_sign = progress.last_sign;
        dump_hang(limit, is_active);
    }
    return now - started < limit ? CS_MIN(interval, started + limit - now) : interval;
}

static uint64_t look_at_timeout(uint64_t limit) {
    if (!limit) return LONGEST_SLEEP_MS;
    bool by_signs = !sends_heartbeats && (cs_settings.under_run || cs_settings.is_descendant);
    return by_signs ? look_for_signs_of_life(limit) : look_at_heartbeats(limit);
}

static bool is_needed(void) { return timeout || (uses_deadlines && cs_settings.installed); }

static void watch(void) {
    while (cs_os_service_goes_on(&changes)) {
        next_look = UINT64_MAX;
        uint32_t seen = changes;
        if (!is_needed()) {
            watching = false;
            /* A timeout that was set just now found us still watching, and started no thread. */
            if (!is_needed() || atomic_exchange(&watching, true)) return;
            continue;
        }
        uint64_t due = look_at_timeout(timeout), overrun_at = cs_look_for_overruns();
        uint64_t asleep = cs_os_monotonic_ms(),
                 until_overrun = overrun_at - CS_MIN(overrun_at, asleep);
        uint64_t nap = CS_MIN(CS_MIN(due, until_overrun), (uint64_t)LONGEST_SLEEP_MS);
        next_look = asleep + nap;
        cs_os_wait(&changes, seen, (unsigned)nap);
        /* The whole process was stopped, by Ctrl-Z or a debugger, which is no hang. */
        if (cs_os_monotonic_ms() <= asleep + nap + OVERSLEPT_MS) continue;
        if (last_heartbeat != progress.dumped_heartbeat) restart_timeout();
        if (progress.last_sign != progress.dumped_sign) progress.last_sign = cs_os_monotonic_ms();
        cs_postpone_deadlines(cs_os_monotonic_ms() - asleep);
    }
}

static bool start_watching(void) {
    if (watching || atomic_exchange(&watching, true) ||
        cs_os_start_service(watch, "crashscope-hang"))
        return true;
    watching = false;
    return false;
}

bool cs_watchdog_set(uint64_t timeout_ms) {
    restart_timeout();
    timeout = timeout_ms;
    changes++;
    if (!timeout_ms && !watching) return true;
    cs_os_wake(&changes);
    return !timeout_ms || start_watching();
}

uint64_t cs_watchdog_add_deadline(struct cs_deadline deadline) {
    deadline.due_ms = cs_os_monotonic_ms() + deadline.limit_ms;
    if (deadline.task && cs_python.frames_known) {
        deadline.lead_ms = CS_MIN(deadline.limit_ms / 4, (uint64_t)LONGEST_LEAD_MS);
        deadline.thread_state = cs_python.this_thread_state();
    }
    deadline.thread = cs_os_thread_id();
    if (!uses_deadlines) uses_deadlines = true;
    uint64_t handle = start_watching() ? cs_deadline_add(&deadline) : 0;
    if (handle && deadline.due_ms - deadline.lead_ms < next_look) {
        changes++;
        cs_os_wake(&changes);
    }
    return handle;
}

void cs_watchdog_resume(void) { cs_watchdog_set(timeout); }

/* A child sends no heartbeats for its parent. */
static void start_afresh(void) {
    if (cs_settings.spares_children) timeout = 0;
    watching = sends_heartbeats = uses_deadlines = false;
    progress = (struct progress){.dumps_without_heartbeats = 0};
}
CS_AFTER_FORK(start_afresh);
