#include "capture/sections/heap_sites.h"

#include "capture/format/records.h"
#include "capture/sections/holders.h"
#include "capture/sections/tracked_stacks.h"
#include "heap/model/features.h"
#include "heap/profile/calls.h"
#include "heap/profile/history.h"
#include "heap/sample/peak.h"
#include "heap/stacks/sites.h"

/* These keep a dump of a large program to a few megabytes. Only the first sites, which a report
 * shows, get their whole stack; the others get just the frames that name them. */
enum { MOST_STACKS = 100, MOST_SITES = 1500, WHOLE_SITES = 40 };

/* In a crash dump, a stack that is cut to fit would be put down to the wrong line. */
static bool has_room(void) {
    enum { SITE_SIZE = 2500 };
    return cs_records_room() > SITE_SIZE;
}

static void add_series_field(const char *key, const uint64_t *values) {
    for (size_t period = 0; period < cs_history.count; period++)
        cs_text_add_decimal(cs_field_item(key), (int64_t)values[period]);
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
static size_t rank_sites(const struct cs_totals *sites, bool with_history,
                         struct cs_totals *ranks) {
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
    return cs_totals_rank(ranks, MOST_SITES);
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
    size_t ranked = cs_totals_rank(calls, MOST_BUSY_SITES);
    for (size_t i = 0; i < ranked && has_room(); i++) {
        struct cs_sum *site = cs_totals_at(calls, i);
        bool is_busy = site->bytes >= CS_MAX(all_calls / LEAST_SHARE, (uint64_t)LEAST_CALLS);
        uint32_t stack = is_busy ? cs_write_site_frames(site->note) : 0;
        if (!stack) break;
        cs_record("heap-site");
        cs_field_totals(0, 0);
        add_site_calls(site);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
}

/* All by site. */
struct site_totals {
    struct cs_totals live, mapped, calls;
};

/* Returns the number of its stack, or 0 if there was no room. */
static uint32_t write_site(const struct cs_sum *rank, const struct cs_sum *now, bool is_minor,
                           const struct site_totals *totals) {
    const struct cs_series *series =
        rank->note ? (struct cs_series *)cs_history.series.items + rank->note - 1 : NULL;
    cs_stack_id largest =
        series && (!now->note || now->bytes < series->peak) ? series->stack : now->note;
    uint32_t stack = is_minor ? cs_write_site_frames(largest) : cs_write_tracked_stack(largest);
    if (!stack) return 0;
    cs_record("heap-site");
    cs_field_totals(now->bytes, now->blocks);
    const struct cs_sum *mapped = cs_totals_find(&totals->mapped, rank->key);
    if (mapped) cs_field_size("mapped", mapped->bytes);
    add_site_calls(cs_totals_find(&totals->calls, rank->key));
    cs_field_stack("stack", stack);
    if (series) add_series_field("history", series->lowest);
    cs_record_end();
    return stack;
}

static void write_sites(struct cs_profile *profile) {
    /* A lesser site is left out if it is under both 16 KB and a two-thousandth of the heap. */
    enum { SMALL = 16 << 10, LEAST_SHARE = 2000 };
    static const struct cs_sum emptied = {.bytes = 0};
    uint64_t least = CS_MIN(profile->bytes / LEAST_SHARE, (uint64_t)SMALL);
    struct cs_totals ranks = {.incomplete = false};
    struct site_totals totals = {ranks, ranks, ranks};
    bool with_history = cs_profile_is_of_whole_run(profile);
    cs_sum_sites(profile, &totals.live, false);
    size_t ranked = rank_sites(&totals.live, with_history, &ranks);
    for (size_t i = 0; i < profile->in_mappings.sums.count; i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->in_mappings, i);
        cs_totals_add(&totals.mapped, cs_site_of((cs_stack_id)sum->key), sum->bytes, 0);
    }
    uint64_t all_calls = with_history ? cs_sum_calls_by_site(&totals.calls) : 0;
    if (with_history) write_periods(profile);
    for (size_t i = 0; i < ranked && has_room(); i++) {
        const struct cs_sum *rank = cs_totals_at(&ranks, i);
        const struct cs_sum *now = cs_totals_find(&totals.live, rank->key);
        if (!now) now = &emptied;
        bool is_minor = i >= WHOLE_SITES;
        if (!rank->bytes || (is_minor && rank->bytes < least)) break;
        uint32_t stack = write_site(rank, now, is_minor, &totals);
        if (!stack) break;
        if (with_history) cs_write_holders((uint32_t)rank->key, stack, now->bytes);
    }
    if (totals.mapped.sums.count) cs_write_other_holders();
    write_busy_sites(&totals.calls, all_calls);
    cs_totals_free(&ranks);
    cs_totals_free(&totals.live);
    cs_totals_free(&totals.calls);
    cs_totals_free(&totals.mapped);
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
        cs_field_totals(peak.sites[i].bytes, peak.sites[i].blocks);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
}

static void write_largest_stacks(struct cs_profile *profile) {
    size_t ranked = cs_totals_rank(&profile->live, MOST_STACKS);
    for (size_t i = 0; i < ranked && has_room(); i++) {
        const struct cs_sum *sum = cs_totals_at(&profile->live, i);
        uint32_t stack =
            sum->blocks || sum->bytes ? cs_write_tracked_stack((cs_stack_id)sum->key) : 0;
        if (!stack) break;
        cs_record("heap-stack");
        cs_field_totals(sum->bytes, sum->blocks);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
}

void cs_write_tracked_sites(struct cs_profile *profile) {
    if (CS_OUTSIDE) return; /* the tracker's tables cannot be read from there */
    write_sites(profile);
    if (cs_profile_is_of_whole_run(profile)) write_peak(CS_PEAK_SITES);
    write_largest_stacks(profile);
}

void cs_write_estimated_sites(struct cs_profile *profile, bool is_subject) {
    enum { FEW_SITES = 12, SMALL_HEAP = 16 << 20, LEAST_SHARE = 2000 };
    if (is_subject) write_periods(profile);
    write_peak(is_subject ? CS_PEAK_SITES : FEW_SITES / 2);
    if (!is_subject && profile->bytes < SMALL_HEAP) return;
    struct cs_totals sites = {.incomplete = false};
    cs_sum_sites(profile, &sites, false);
    size_t ranked = cs_totals_rank(&sites, is_subject ? MOST_SITES : FEW_SITES);
    for (size_t i = 0; i < ranked && has_room(); i++) {
        const struct cs_sum *site = cs_totals_at(&sites, i);
        uint32_t stack =
            site->bytes >= profile->bytes / LEAST_SHARE ? cs_write_site_frames(site->note) : 0;
        if (!stack) break;
        cs_record("heap-site");
        cs_field_totals(site->bytes, site->blocks);
        cs_field_stack("stack", stack);
        cs_record_end();
    }
    cs_totals_free(&sites);
    if (is_subject && profile->bytes >= SMALL_HEAP) write_largest_stacks(profile);
}
