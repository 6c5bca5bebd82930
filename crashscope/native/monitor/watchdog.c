#include "monitor/watchdog.h"

#include "capture/dump.h"
#include "os/fork.h"
#include "os/os.h"
#include "state/services.h"

enum { LONGEST_SLEEP_MS = 1000, OVERSLEPT_MS = 500 };

static _Atomic uint64_t timeout, last_heartbeat;
static _Atomic uint32_t changes;
static atomic_bool watching;

void cs_heartbeat(void) {
    atomic_store_explicit(&last_heartbeat, cs_os_monotonic_ms(), memory_order_relaxed);
}

/* One dump a hang: the next needs a heartbeat first. */
static void watch(void) {
    static char path[CS_PATH_SIZE];
    static uint64_t dumped_heartbeat;
    while (cs_os_service_goes_on(&changes)) {
        uint32_t seen = changes;
        uint64_t limit = timeout, heartbeat = last_heartbeat,
                 silence = cs_os_monotonic_ms() - heartbeat;
        if (!limit) {
            watching = false;
            /* A timeout that was set just now found us still watching, and started no thread. */
            if (!timeout || atomic_exchange(&watching, true)) return;
        } else if (silence >= limit && heartbeat != dumped_heartbeat) {
            dumped_heartbeat = heartbeat;
            cs_dump_now(&(struct cs_dump_request){
                .kind = "hang", .timeout_ms = limit, .announce = true, .path = path});
        } else {
            uint64_t due = silence < limit ? limit - silence : limit;
            unsigned nap = (unsigned)CS_MIN(due, (uint64_t)LONGEST_SLEEP_MS);
            cs_os_wait(&changes, seen, nap);
            /* The whole process was stopped, by Ctrl-Z or a debugger, which is no hang. */
            if (cs_os_monotonic_ms() > heartbeat + silence + nap + OVERSLEPT_MS &&
                heartbeat != dumped_heartbeat)
                cs_heartbeat();
        }
    }
}

bool cs_watchdog_set(uint64_t timeout_ms) {
    cs_heartbeat();
    timeout = timeout_ms;
    changes++;
    if (!timeout_ms && !watching) return true;
    cs_os_wake(&changes);
    if (!timeout_ms || atomic_exchange(&watching, true) ||
        cs_os_start_service(watch, "crashscope-hang"))
        return true;
    watching = false;
    return false;
}

bool cs_watchdog_is_set(void) { return timeout; }

/* A child sends no heartbeats for its parent, so it starts with no timeout. */
static void clear_timeout(void) {
    timeout = 0;
    watching = false;
}
CS_AFTER_FORK(clear_timeout);
