/* The records of a dump on live memory and on what was lost. docs/heap-records.md has them. */
#include "capture/format/records.h"
#include "capture/sections/holders.h"
#include "capture/sections/sections.h"
#include "capture/sections/tracked_stacks.h"
#include "cpython/interpreter.h"
#include "heap/account/account.h"
#include "heap/check/guards.h"
#include "heap/holders/holders.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/profile/calls.h"
#include "heap/profile/history.h"
#include "heap/profile/pressure.h"
#include "heap/sample/peak.h"
#include "heap/stacks/sites.h"
#include "heap/stacks/tracer.h"
#include "heap/track/mapped_memory.h"
#include "heap/track/resources.h"
#include "state/services.h"
#include "state/settings.h"

/* These keep a dump of a large program to a few megabytes. Only the first sites, which a report
 * shows, get their whole stack; the others get just the frames that name them. */
enum { MOST_STACKS = 100, MOST_SITES = 1500, WHOLE_SITES = 40 };

/* In a crash dump, a stack that is cut to fit would be put down to the wrong line. */
static bool has_room(void) {
    enum { SITE_SIZE = 2500 };
    return cs_records_room() > SITE_SIZE;
}

static void add_totals(uint64_t bytes, uint64_t blocks) {
    cs_field_size("bytes", bytes);
    cs_field_size("blocks", blocks);
}

static bool is_final(const struct cs_profile *profile) {
    return strcmp(profile->occasion, "running") != 0;
}

/* A leak check looks only for leaks, so nothing else can be missing from it. */
static void add_unchecked(const struct cs_profile *profile) {
    bool is_whole_run = strcmp(profile->occasion, "checkpoint") != 0;
    const struct {
        const char *name;
        bool applies;
    } gaps[] = {
        {"malloc", cs_os_malloc_is_replaced()},
        {"objects", profile->scanned && cs_python.start && !profile->objects_followed},
        {"frees", is_whole_run && !cs_heap_has(CS_JUDGES_FREES)},
        {"guards", is_whole_run && cs_guards_were_refused()},
        {"growth", is_whole_run && cs_os_services_were_lost()},
    };
    struct cs_text *list = NULL;
    for (size_t i = 0; i < CS_COUNT(gaps); i++) {
        if (!gaps[i].applies) continue;
        const char *separator = list ? "," : "";
        if (!list) list = cs_field("unchecked");
        CS_TEXT_ADD(list, separator, gaps[i].name);
    }
}

static void write_summary(const struct cs_profile *profile) {
    /* Less than this is not worth a stack, whatever the size of the heap. */
    enum { LEAST_MAPPED = 64 << 10 };
    bool has_mapped = profile->mapped_bytes >= LEAST_MAPPED;
    uint32_t mapped_by = has_mapped ? cs_write_tracked_stack(profile->mapped_by) : 0;
    cs_record("heap");
    cs_field_text("occasion", profile->occasion);
    cs_field_size("time-ms", profile->time_ms);
    add_totals(profile->bytes, profile->blocks);
    cs_field_size("resident", profile->resident.bytes);
    if (profile->resident.anonymous) cs_field_size("anonymous", profile->resident.anonymous);
    cs_field_decimal("scanned", profile->scanned);
    if (CS_OUTSIDE || profile->is_estimate)
        cs_field_decimal("estimated", true);
    else
        add_unchecked(profile);
    if (has_mapped) cs_field_size("mapped", profile->mapped_bytes);
    cs_field_stack("mapped-by", mapped_by);
    cs_record_end();
}

static void write_account(const struct cs_profile *profile) {
    static const char *const names[] = {[CS_MEMORY_ALLOCATOR] = "heap",
                                        [CS_MEMORY_LINKED_ALLOCATORS] = "allocators",
                                        [CS_MEMORY_MAPPINGS] = "mappings",
                                        [CS_MEMORY_FILES] = "files",
                                        [CS_MEMORY_GLOBALS] = "globals",
                                        [CS_MEMORY_STACKS] = "stacks",
                                        [CS_MEMORY_OWN] = "own"};
    if (!profile->has_account) return;
    cs_record("account");
    for (size_t kind = 0; kind < CS_COUNT(names); kind++)
        cs_field_size(names[kind], profile->account[kind]);
    cs_field_size("untouched", profile->untouched);
    cs_field_size("inherited",
                  profile->older_bytes - CS_MIN(profile->older_untouched, profile->older_bytes));
    cs_record_end();
}

static void write_pressure(void) {
    if (!cs_pressure.limit.source) return;
    cs_record("memory-limit");
    cs_field_text("source", cs_pressure.limit.source);
    cs_field_size("bytes", cs_pressure.limit.bytes);
    cs_field_size("used", cs_pressure.limit.used);
    cs_field_size("untouched", cs_pressure.untouched);
    cs_field_size("rate", cs_pressure.bytes_per_second);
    cs_record_end();
}

/* How often the stack has allocated and how much of that lives, less what is older than the
 * checkpoint. */
static void add_calls(cs_stack_id stack, const struct cs_totals *recent_calls,
                      const struct cs_profile *profile) {
    const struct cs_sum *recent = cs_totals_find(recent_calls, stack);
    const struct cs_sum *live = cs_totals_find(&profile->live, stack);
    uint64_t calls = cs_node_of(stack)->calls + (recent ? recent->blocks : 0);
    cs_field_size("calls", calls - CS_MIN(calls, live ? live->note : 0));
    if (live) cs_field_size("live", live->blocks);
}

static void write_leaks(struct cs_profile *profile) {
    static const char *const names[] = {[CS_LOSS_DIRECT] = "direct",
                                        [CS_LOSS_INDIRECT] = "indirect",
                                        [CS_LOSS_MAPPING] = "mapping"};
    /* Each kind has its own allowance, so that the many parts of a few lost structures cannot crowd
     * out a small leak of another cause. */
    size_t room[] = {[CS_LOSS_DIRECT] = 1000, [CS_LOSS_INDIRECT] = 300, [CS_LOSS_MAPPING] = 100};
    struct cs_sum rest[CS_COUNT(names)] = {{.bytes = 0}};
    struct cs_totals recent_calls = {.incomplete = false};
    if (profile->lost.sums.count) cs_sum_recent_calls(&recent_calls);
    cs_totals_rank(&profile->lost);
    for (size_t i = 0; i < profile->lost.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->lost, i);
        struct cs_loss loss = cs_loss_of(sum->key);
        if (!room[loss.kind]) {
            rest[loss.kind].bytes += sum->bytes;
            rest[loss.kind].blocks += sum->blocks;
            continue;
        }
        room[loss.kind]--;
        uint32_t stack = cs_write_tracked_stack(loss.stack);
        uint32_t holder = cs_write_tracked_stack(loss.holder);
        cs_record("leak");
        cs_field_text("kind", names[loss.kind]);
        add_totals(sum->bytes, sum->blocks);
        add_calls(loss.stack, &recent_calls, profile);
        if (loss.kind != CS_LOSS_INDIRECT) cs_field_size("warm", sum->note);
        if (loss.kind == CS_LOSS_DIRECT && cs_totals_find(&profile->lost_objects, loss.stack))
            cs_field_decimal("objects", 1);
        if (cs_node_of(loss.stack)->in_import) cs_field_decimal("import", 1);
        cs_field_stack("stack", stack);
        cs_field_stack("holder", holder);
        cs_record_end();
    }
    for (size_t kind = 0; kind < CS_COUNT(names); kind++) {
        if (!rest[kind].blocks) continue;
        cs_record("leak");
        cs_field_text("kind", names[kind]);
        add_totals(rest[kind].bytes, rest[kind].blocks);
        cs_record_end();
    }
    cs_totals_free(&recent_calls);
}

static void write_descriptor(int descriptor, const char *type, cs_stack_id opened) {
    uint32_t stack = cs_write_tracked_stack(opened);
    cs_record("descriptor");
    cs_field_decimal("number", descriptor);
    cs_field_text("type", type);
    cs_field_stack("stack", stack);
    cs_record_end();
}

static void add_series_field(const char *key, const uint64_t *values) {
    if (!cs_history.count) return;
    struct cs_text *list = cs_field(key);
    for (size_t period = 0; period < cs_history.count; period++) {
        if (period) cs_text_add_char(list, ',');
        cs_text_add_decimal(list, (int64_t)values[period]);
    }
}

static void write_periods(const struct cs_profile *profile) {
    if (!cs_history.count) return;
    cs_record("heap-times");
    add_series_field("list", cs_history.times_ms);
    add_series_field("resident", cs_history.resident);
    add_series_field("live", cs_history.live);
    if (!profile->is_estimate) {
        add_series_field("imports", cs_history.imports);
        add_series_field("cpu-us", cs_history.cpu_us);
        add_series_field("waits", cs_history.waits);
    }
    if (cs_history.limit) cs_field_size("limit", cs_history.limit);
    cs_record_end();
}

/* A site ranks by the most that it has now or has had for a whole period, so that one which was
 * emptied just before the end is still written. A rank's note is its series, counted from 1. */
static void rank_sites(const struct cs_totals *sites, bool with_history, struct cs_totals *ranks) {
    const struct cs_series *series = cs_history.series.items;
    for (size_t i = 0; i < sites->sums.count; i++)
        cs_totals_add(ranks, cs_totals_at(sites, i)->key, cs_totals_at(sites, i)->bytes, 0);
    for (uint32_t i = 0; with_history && i < cs_history.series.count; i++) {
        struct cs_sum *rank = cs_totals_add(ranks, series[i].site, 0, 0);
        if (!rank) break;
        rank->note = i + 1;
        for (size_t period = 0; period < cs_history.count; period++)
            rank->bytes = CS_MAX(rank->bytes, series[i].lowest[period]);
    }
    cs_totals_rank(ranks);
}

/* Each site's calls are written once. */
static void add_site_calls(struct cs_sum *calls) {
    if (!calls || !calls->bytes) return;
    cs_field_size("calls", calls->bytes);
    calls->bytes = 0;
}

/* The sites that allocate often, though too little of it lives for them to have been written. */
static void write_busy_sites(struct cs_totals *calls, uint64_t all_calls) {
    enum { MOST_BUSY_SITES = 200, LEAST_CALLS = 1000, LEAST_SHARE = 2000 };
    cs_totals_rank(calls);
    for (size_t i = 0; i < CS_MIN(calls->sums.count, (size_t)MOST_BUSY_SITES) && has_room(); i++) {
        struct cs_sum *site = cs_totals_at(calls, i);
        bool is_busy = site->bytes >= CS_MAX(all_calls / LEAST_SHARE, (uint64_t)LEAST_CALLS);
        uint32_t stack = is_busy ? cs_write_site_frames(site->note) : 0;
        if (!stack) break;
        cs_record("heap-site");
        add_totals(0, 0);
        add_site_calls(site);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
}

static void write_sites(struct cs_profile *profile) {
    /* A lesser site is left out if it is under both 16 KB and a two-thousandth of the heap. */
    enum { SMALL = 16 << 10, LEAST_SHARE = 2000 };
    struct cs_totals sites = {.incomplete = false}, ranks = sites, calls = sites, mapped = sites;
    bool with_history = cs_profile_is_of_whole_run(profile);
    cs_sum_sites(profile, &sites, false);
    rank_sites(&sites, with_history, &ranks);
    for (size_t i = 0; i < profile->in_mappings.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->in_mappings, i);
        cs_totals_add(&mapped, cs_site_of((cs_stack_id)sum->key), sum->bytes, 0);
    }
    uint64_t all_calls = with_history ? cs_sum_calls_by_site(&calls) : 0;
    if (with_history) write_periods(profile);
    for (size_t i = 0; i < CS_MIN(ranks.sums.count, (size_t)MOST_SITES) && has_room(); i++) {
        const struct cs_sum *rank = cs_totals_at(&ranks, i),
                            *now = cs_totals_find(&sites, rank->key);
        const struct cs_series *series =
            rank->note ? (struct cs_series *)cs_history.series.items + rank->note - 1 : NULL;
        bool minor = i >= WHOLE_SITES;
        if (!rank->bytes || (minor && rank->bytes < CS_MIN(profile->bytes / LEAST_SHARE, SMALL)))
            break;
        cs_stack_id largest =
            series && (!now || now->bytes < series->peak) ? series->stack : now->note;
        uint32_t stack = minor ? cs_write_site_frames(largest) : cs_write_tracked_stack(largest);
        if (!stack) break;
        cs_record("heap-site");
        add_totals(now ? now->bytes : 0, now ? now->blocks : 0);
        const struct cs_sum *in_mappings = cs_totals_find(&mapped, rank->key);
        if (in_mappings) cs_field_size("mapped", in_mappings->bytes);
        add_site_calls(cs_totals_find(&calls, rank->key));
        cs_field_stack("stack", stack);
        if (series) add_series_field("history", series->lowest);
        cs_record_end();
        if (with_history) cs_write_holders((uint32_t)rank->key, stack, now ? now->bytes : 0);
    }
    if (mapped.sums.count) cs_write_other_holders();
    write_busy_sites(&calls, all_calls);
    cs_totals_free(&sites);
    cs_totals_free(&ranks);
    cs_totals_free(&calls);
    cs_totals_free(&mapped);
}

static void write_peak(size_t most_sites) {
    static struct cs_peak peak;
    cs_peak_read(&peak);
    if (!peak.bytes || !cs_heap_has(CS_SAMPLES)) return;
    cs_record("heap-peak");
    cs_field_size("bytes", peak.bytes);
    cs_field_size("time-ms", peak.time_ms);
    cs_record_end();
    for (size_t i = 0; i < most_sites && peak.sites[i].stack && has_room(); i++) {
        uint32_t stack = cs_write_site_frames(peak.sites[i].stack);
        cs_record("peak-site");
        add_totals(peak.sites[i].bytes, peak.sites[i].blocks);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
}

static void write_largest_stacks(struct cs_profile *profile) {
    cs_totals_rank(&profile->live);
    for (size_t i = 0; i < CS_MIN(profile->live.sums.count, (size_t)MOST_STACKS) && has_room();
         i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->live, i);
        uint32_t stack =
            sum->blocks || sum->bytes ? cs_write_tracked_stack((cs_stack_id)sum->key) : 0;
        if (!stack) break;
        cs_record("heap-stack");
        add_totals(sum->bytes, sum->blocks);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
}

static void write_profile(struct cs_profile *profile) {
    write_summary(profile);
    write_account(profile);
    if (!is_final(profile)) write_pressure();
    write_leaks(profile);
    if (is_final(profile)) cs_each_open_descriptor(profile->checkpoint, write_descriptor);
    write_sites(profile);
    if (cs_profile_is_of_whole_run(profile)) write_peak(CS_PEAK_SITES);
    write_largest_stacks(profile);
}

/* A dump that is about something else names only the few sites that could matter to it. Every stack
 * costs its reader time, so those of a small heap are left out. */
static void write_estimate(struct cs_profile *profile, bool is_subject) {
    enum { FEW_SITES = 12, SMALL_HEAP = 16 << 20, LEAST_SHARE = 2000 };
    write_summary(profile);
    write_pressure();
    if (is_subject) write_periods(profile);
    write_peak(is_subject ? CS_PEAK_SITES : FEW_SITES / 2);
    if (!is_subject && profile->bytes < SMALL_HEAP) return;
    struct cs_totals sites = {.incomplete = false};
    cs_sum_sites(profile, &sites, false);
    cs_totals_rank(&sites);
    size_t most = CS_MIN(sites.sums.count, (size_t)(is_subject ? MOST_SITES : FEW_SITES));
    for (size_t i = 0; i < most && has_room(); i++) {
        const struct cs_sum *site = cs_totals_at(&sites, i);
        uint32_t stack =
            site->bytes >= profile->bytes / LEAST_SHARE ? cs_write_site_frames(site->note) : 0;
        if (!stack) break;
        cs_record("heap-site");
        add_totals(site->bytes, site->blocks);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
    cs_totals_free(&sites);
    if (is_subject && profile->bytes >= SMALL_HEAP) write_largest_stacks(profile);
}

void cs_write_heap(const struct cs_trigger *trigger) {
    static struct cs_profile own; /* outlasts a step that is abandoned */
    const struct cs_dump_request *request = trigger->request;
    if (cs_heap_has(CS_PROFILES) && cs_heap.failure) cs_note(cs_heap.failure);
    if (!CS_OUTSIDE && request && request->profile) {
        if (request->profile->taken) write_profile(request->profile);
        return;
    }
    own.occasion = "running";
    if (!CS_OUTSIDE && cs_heap_has(CS_TRACKS)) {
        /* These two take locks, which a crash must not wait for. */
        if (request) cs_mapped_measure();
        if (request) cs_account_take(&own);
        cs_profile_take(&own, false);
        /* A dump for a limit that is near has no time to spare. */
        if (request && !request->without_threads) cs_holders_find(&own, request->caller);
        write_profile(&own);
    } else if (cs_heap_has(CS_SAMPLES)) {
        cs_profile_estimate(&own);
        write_estimate(&own, request && !request->timeout_ms);
    }
    cs_profile_free(&own);
}
