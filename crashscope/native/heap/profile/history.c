#include "heap/profile/history.h"

#include "heap/stacks/sites.h"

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
        /* A slow import rises for seconds, and yet happens only once. */
        if (!stack->blocks || (for_history && cs_node_of((cs_stack_id)stack->key)->in_import))
            continue;
        struct cs_sum *site =
            cs_totals_add(sites, cs_site_of((cs_stack_id)stack->key), stack->bytes, stack->blocks);
        if (site &&
            (!site->note || cs_totals_find(&profile->live, site->note)->bytes < stack->bytes))
            site->note = (cs_stack_id)stack->key;
    }
}

static void join_periods(void) {
    history->count = CS_PERIODS / 2;
    history->period_ms *= 2;
    for (size_t period = 0; period < history->count; period++) {
        history->times_ms[period] = history->times_ms[2 * period];
        for (size_t i = 0; i < history->series.count; i++) {
            uint64_t *lowest = series_at(i)->lowest;
            lowest[period] = CS_MIN(lowest[2 * period], lowest[2 * period + 1]);
        }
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

void cs_history_add(uint64_t time_ms, const struct cs_totals *sites) {
    bool opens_period =
        !history->count || time_ms - history->times_ms[history->count - 1] >= history->period_ms;
    if (opens_period) {
        if (history->count == CS_PERIODS) join_periods();
        history->times_ms[history->count++] = time_ms;
    }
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
