#include "monitor/memory_watch.h"

#include <errno.h>

#include "capture/dump.h"
#include "heap/model/features.h"
#include "heap/profile/history.h"
#include "heap/profile/pressure.h"
#include "heap/tables/samples.h"
#include "monitor/snapshot.h"
#include "os/fork.h"
#include "os/lock.h"
#include "state/dump_lock.h"
#include "state/services.h"
#include "state/settings.h"
#include "state/thread.h"

/* In hundredths of the limit. */
enum {
    NEAR = 85,      /* from here on there is a snapshot, */
    FAR = 70,       /* and below this it is removed again */
    IMMINENT = 95,  /* a dump in a log cannot be taken back, so it waits until here */
    RISE = 2,       /* that earns a newer snapshot, after a rest */
    LEAP = 10,      /* that earns one at once */
    STRIDE = 1,     /* the growth between two looks */
    LEAST_PART = 2, /* a process that has less than this does not explain a shared limit */
};

enum {
    FIRST_LOOK_BYTES = 8 << 20, /* a small, short program never looks */
    FAR_INTERVAL_MS = 1000,
    NEAR_INTERVAL_MS = 100,
    REFRESH_MS = 30000, /* of a snapshot while the memory stays level */
    /* Of a snapshot. Else a large buffer in a loop would make a new one each time. */
    SHORTEST_LIFE_MS = 5000,
    REST_FACTOR = 20, /* so that snapshots take at most 5% of the time */
};

static cs_lock lock;
static void (*prepare_for_endings)(void);
static _Atomic uint64_t chosen_limit, mapped_bytes, next_look_bytes, next_look_ms;

static struct watch {
    struct reading {
        uint64_t time_ms, used;
    } older, newer, dumped; /* the first two are about a second apart, for the rate */
    uint64_t rested_ms;
} watch;

/* What the program has just been given, and cannot have touched yet. */
struct addition {
    uint64_t block, mapping;
    bool is_reserved;
};

/* Rises with the memory that the program asks for. */
static uint64_t demand(void) { return cs_samples_bytes() + mapped_bytes; }

static uint64_t part_of(struct cs_memory_limit limit, unsigned hundredths) {
    return limit.bytes / 100 * hundredths;
}

static uint64_t rate_up_to(struct reading now) {
    if (now.time_ms - watch.newer.time_ms >= FAR_INTERVAL_MS) {
        watch.older = watch.newer.time_ms ? watch.newer : now;
        watch.newer = now;
    }
    uint64_t rise = now.used - CS_MIN(now.used, watch.older.used);
    return now.time_ms > watch.older.time_ms ? rise * 1000 / (now.time_ms - watch.older.time_ms)
                                             : 0;
}

static void publish(struct cs_pressure pressure) {
    if (!pressure.limit.source && !cs_pressure.limit.source) return;
    uint64_t held = cs_dump_lock();
    cs_pressure = pressure;
    cs_dump_unlock(held);
}

static void add_to_history(uint64_t now_ms, uint64_t resident, struct cs_memory_limit limit) {
    if (!resident) return;
    cs_history.limit = limit.source ? limit.bytes : 0;
    if (!cs_heap_has(CS_PROFILES))
        cs_history_add_totals(now_ms - cs_settings.started_ms, resident, cs_samples_bytes());
}

static bool writes_to_log(void) { return strcmp(cs_settings.path, "-") == 0; }

static bool is_dump_due(struct cs_memory_limit limit, struct reading now) {
    if (writes_to_log()) return !watch.dumped.time_ms && now.used >= part_of(limit, IMMINENT);
    uint64_t rise = now.used - CS_MIN(now.used, watch.dumped.used);
    return !watch.dumped.time_ms || rise >= part_of(limit, LEAP) ||
           (now.time_ms >= watch.rested_ms &&
            (!cs_snapshot_exists() || rise >= part_of(limit, RISE) ||
             now.time_ms - watch.dumped.time_ms >= REFRESH_MS));
}

static void dump(struct reading now, const struct cs_caller *caller) {
    static char path[CS_PATH_SIZE];
    if (writes_to_log()) {
        cs_dump_now(
            &(struct cs_dump_request){.kind = "heap", .without_threads = true, .path = path});
    } else {
        prepare_for_endings();
        cs_snapshot_write(NULL, caller);
    }
    watch.dumped = now;
    watch.rested_ms = now.time_ms + (cs_os_monotonic_ms() - now.time_ms) * REST_FACTOR;
}

static void relax(struct reading now) {
    publish((struct cs_pressure){.limit.source = NULL});
    if (!watch.dumped.time_ms || now.time_ms - watch.dumped.time_ms < SHORTEST_LIFE_MS) return;
    if (cs_heap_has(CS_PROFILES)) return; /* the heap monitor keeps one anyway */
    cs_snapshot_withdraw();
    watch.dumped = (struct reading){.time_ms = 0};
}

/* Memory counts against a limit only once it is touched, and then no hook runs. So what has been
 * allocated is taken to be in use already. */
static void look(struct addition added, const struct cs_caller *caller) {
    struct cs_resident resident = cs_os_resident();
    struct cs_memory_limit limit = {"setting", chosen_limit, resident.bytes};
    if (!limit.bytes) limit = cs_os_tightest_memory_limit();
    uint64_t heap = cs_samples_bytes(),
             untouched = CS_MAX(heap - CS_MIN(heap, resident.anonymous), added.block);
    /* A runtime or an allocator may reserve all that it could ever need. */
    if (!added.is_reserved || added.mapping <= limit.bytes / 2) untouched += added.mapping;
    struct reading now = {cs_os_monotonic_ms(), limit.used + untouched};
    uint64_t rate = rate_up_to((struct reading){now.time_ms, limit.used});
    uint64_t near = part_of(limit, NEAR), own = resident.bytes + untouched;

    add_to_history(now.time_ms, resident.bytes, limit);
    bool matters = limit.source && resident.anonymous && own >= part_of(limit, LEAST_PART);
    bool is_far = !matters || now.used < part_of(limit, FAR);
    if (is_far) {
        if (resident.bytes)
            relax(now); /* else /proc could not be read, as with no descriptor left */
    } else if (now.used >= near) {
        publish((struct cs_pressure){limit, untouched, rate});
        if (is_dump_due(limit, now)) dump(now, caller);
    }
    /* The stride is short however much room there is, since others may be filling it too. */
    next_look_bytes = limit.source ? demand() + part_of(limit, STRIDE) : UINT64_MAX;
    next_look_ms = now.time_ms + (is_far ? FAR_INTERVAL_MS : NEAR_INTERVAL_MS);
}

static bool is_look_due(void) {
    return demand() >= next_look_bytes || cs_os_monotonic_ms() >= next_look_ms;
}

static void step(struct addition added, const struct cs_caller *caller) {
    /* The program's own filter may kill it for opening a file. */
    if (!prepare_for_endings || cs_os_has_own_filter() || !is_look_due()) return;
    int saved = errno;
    uint64_t mask = cs_os_hold_signals(); /* a handler might leave by longjmp() */
    if (!cs_dump_lock_is_mine() && cs_lock_take(&lock)) {
        if (is_look_due()) look(added, caller);
        cs_lock_release(&lock);
    }
    cs_os_release_signals(mask);
    errno = saved;
}

void cs_memory_watch_step(uint64_t new_bytes, const struct cs_caller *caller) {
    step((struct addition){.block = new_bytes}, caller);
}

void cs_memory_watch_mapping(size_t size, bool is_reserved, struct cs_caller caller) {
    enum { LEAST_SIZE = 2 << 20 }; /* pymalloc's arenas are smaller, and their objects sampled */
    if (size < LEAST_SIZE || !cs_heap_has(CS_SAMPLES) || !cs_works_for_program()) return;
    mapped_bytes += size;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    step((struct addition){.mapping = size, .is_reserved = is_reserved}, &caller);
    cs_activity_end(before);
}

static void look_soon(void) {
    next_look_bytes = demand() + FIRST_LOOK_BYTES;
    next_look_ms = cs_os_monotonic_ms() + FAR_INTERVAL_MS;
}

void cs_memory_watch_start(void (*before_first_dump)(void)) {
    look_soon();
    prepare_for_endings = before_first_dump;
}

void cs_memory_watch_set_limit(uint64_t bytes) {
    chosen_limit = bytes;
    look_soon();
}

static void start_afresh(void) {
    watch = (struct watch){.rested_ms = 0};
    cs_pressure.limit.source = NULL;
    if (prepare_for_endings) look_soon();
}
CS_AFTER_FORK(start_afresh);
