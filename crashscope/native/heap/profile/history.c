#include "heap/profile/history.h"

#include "heap/stacks/sites.h"
#include "heap/tables/mapped.h"
#include "os/fork.h"
#include "state/published.h"

enum {
    FIRST_PERIOD_MS = 100,  /* a run of two seconds then has enough periods to show a trend */
    MOST_SERIES = 1 << 13,  /* which take about 4 MB */
    FIRST_THRESHOLD = 2048, /* most sites never hold more, and a smaller one is not yet growing */
};

struct cs_history cs_history = {.period_ms = FIRST_PERIOD_MS};

static struct cs_history *const history = &cs_history;

/* The bytes at which a site gets a series. It doubles when there are too many. */
static uint64_t threshold = FIRST_THRESHOLD;

static struct cs_series *series_at(size_t index) {
    return (struct cs_series *)history->series.items + index;
}

void cs_sum_sites(struct cs_profile *profile, struct cs_totals *sites, bool for_history) {
    for (size_t i = 0; i < profile->live.sums.count; i++) {
        const struct cs_sum *stack = cs_totals_at(&profile->live, i);
        if (!stack->blocks && !stack->bytes) continue;
        /* A slow import rises for seconds, and yet happens only once. */
        if (for_history && cs_node_of((cs_stack_id)stack->key)->in_import) {
            profile->import_bytes += stack->bytes;
            continue;
        }
        struct cs_sum *site =
            cs_totals_add(sites, cs_site_of((cs_stack_id)stack->key), stack->bytes, stack->blocks);
        if (site &&
            (!site->note || cs_totals_find(&profile->live, site->note)->bytes < stack->bytes))
            site->note = (cs_stack_id)stack->key;
    }
}

static void join_lowest(uint64_t *lowest, size_t period) {
    lowest[period] = CS_MIN(lowest[2 * period], lowest[2 * period + 1]);
}

static void join_periods(void) {
    history->count = CS_PERIODS / 2;
    history->period_ms *= 2;
    for (size_t period = 0; period < history->count; period++) {
        history->times_ms[period] = history->times_ms[2 * period];
        history->cpu_us[period] = history->cpu_us[2 * period];
        history->waits[period] = history->waits[2 * period];
        history->resident[period] =
            CS_MAX(history->resident[2 * period], history->resident[2 * period + 1]);
        join_lowest(history->live, period);
        join_lowest(history->imports, period);
        for (size_t i = 0; i < history->series.count; i++)
            join_lowest(series_at(i)->lowest, period);
    }
}

/* Makes room by doubling the threshold. A site must have stayed above it for a whole period to keep
 * its series, so one that was large only for a moment goes too. */
static void drop_small_series(void) {
    threshold *= 2;
    size_t kept = 0;
    for (size_t i = 0; i < history->series.count; i++) {
        bool large = false;
        for (size_t period = 0; period < history->count; period++)
            large |= series_at(i)->lowest[period] >= threshold;
        if (large) *series_at(kept++) = *series_at(i);
    }
    history->series.count = kept;
}

/* A fall counts only once a second sample confirms it. One alone may have caught a growing buffer
 * between its release and its replacement, which would seem to undo all its growth. */
static void add_sample(struct cs_series *series, const struct cs_sum *site, bool opens_period) {
    uint64_t bytes = site ? site->bytes : 0, *lowest = &series->lowest[history->count - 1];
    uint64_t confirmed = CS_MAX(bytes, series->last_sample);
    series->last_sample = bytes;
    if (opens_period || confirmed < *lowest) *lowest = confirmed;
    if (bytes <= series->peak) return;
    series->peak = bytes;
    series->stack = site->note;
}

static bool is_importing(const struct cs_profile *profile) {
    enum { MUCH = 1 << 20 };
    return history->count && profile->import_bytes >= history->imports[history->count - 1] + MUCH;
}

uint64_t cs_history_start_of_work_ms(const struct cs_profile *profile) {
    return is_importing(profile) ? 0 : history->last_import_ms;
}

/* Returns whether the reading has opened a period. */
static bool add_reading(uint64_t time_ms, uint64_t resident, uint64_t live) {
    size_t count = history->count;
    bool opens_period = !count || time_ms - history->times_ms[count - 1] >= history->period_ms;
    if (opens_period && count == CS_PERIODS) {
        join_periods();
        count /= 2;
    }
    size_t period = opens_period ? count : count - 1;
    if (opens_period) history->times_ms[period] = time_ms;
    if (opens_period || resident > history->resident[period]) history->resident[period] = resident;
    if (opens_period || live < history->live[period]) history->live[period] = live;
    history->count = period + 1;
    return opens_period;
}

void cs_history_add_totals(uint64_t time_ms, uint64_t resident, uint64_t live) {
    /* Series are left only from earlier tracking, and may not be touched without the lock. */
    if (!history->series.count) add_reading(time_ms, resident, live);
}

void cs_history_add(const struct cs_profile *profile, const struct cs_totals *sites) {
    if (is_importing(profile)) history->last_import_ms = profile->time_ms;
    bool opens_period =
        add_reading(profile->time_ms, profile->resident.bytes, profile->bytes + cs_mapped_bytes());
    size_t period = history->count - 1;
    if (opens_period) {
        struct cs_work work = cs_os_work_of_other_threads();
        history->cpu_us[period] = work.cpu_us;
        history->waits[period] = work.waits;
    }
    if (opens_period || profile->import_bytes < history->imports[period])
        history->imports[period] = profile->import_bytes;
    struct cs_totals followed = {.incomplete = false};
    for (size_t i = 0; i < history->series.count; i++) {
        add_sample(series_at(i), cs_totals_find(sites, series_at(i)->site), opens_period);
        cs_totals_add(&followed, series_at(i)->site, 0, 0);
    }
    for (size_t i = 0; i < sites->sums.count && !followed.incomplete; i++) {
        const struct cs_sum *site = cs_totals_at(sites, i);
        if (site->bytes < threshold || cs_totals_find(&followed, site->key)) continue;
        while (history->series.count == MOST_SERIES) drop_small_series();
        struct cs_series *series = cs_array_add(&history->series, sizeof *series);
        if (!series) break;
        *series = (struct cs_series){.site = (uint32_t)site->key};
        add_sample(series, site, opens_period);
    }
    cs_totals_free(&followed);
}

void cs_history_clear(void) {
    cs_array_free(&history->series);
    *history = (struct cs_history){.period_ms = FIRST_PERIOD_MS};
    threshold = FIRST_THRESHOLD;
}
CS_AFTER_FORK(cs_history_clear);

CS_PUBLISH(history, cs_history);

void cs_history_fetch(void) {
    CS_FETCH(history, cs_history);
    history->count = CS_MIN(history->count, (size_t)CS_PERIODS);
    history->series = (struct cs_array){.count = 0};
}
