#include "heap/sample/peak.h"

#include "heap/model/features.h"
#include "heap/profile/history.h"
#include "heap/tables/mapped.h"
#include "heap/tables/samples.h"
#include "heap/tables/stack_tree.h"
#include "os/fork.h"
#include "os/os.h"
#include "state/published.h"
#include "state/settings.h"

/* A dump that reads it during a change gets a mixture of two peaks, but only valid stacks. */
static struct cs_peak highest;

/* A tracked child answers only for what it has allocated itself, even at its peak. */
static bool counts_inherited(void) { return !cs_heap_has(CS_TRACKS); }

static bool is_at_least(uint64_t bytes) {
    enum { LEAST_BYTES = 16 << 20 };
    uint64_t parents = counts_inherited() ? 0 : cs_samples_inherited_bytes();
    return cs_samples_bytes() + cs_mapped_bytes() >= CS_MAX(bytes, (uint64_t)LEAST_BYTES) + parents;
}

static void record(struct cs_peak *peak) {
    struct cs_profile profile = {.bytes = 0};
    struct cs_totals sites = {.incomplete = false};
    cs_profile_add_samples(&profile, counts_inherited());
    cs_mapped_add_to(&profile.live);
    cs_sum_sites(&profile, &sites, false);
    cs_totals_rank(&sites, CS_PEAK_SITES);
    peak->bytes = profile.bytes + cs_mapped_bytes();
    peak->time_ms = cs_os_monotonic_ms() - cs_settings.started_ms;
    for (size_t i = 0; i < CS_PEAK_SITES; i++) {
        struct cs_sum site =
            i < sites.sums.count ? *cs_totals_at(&sites, i) : (struct cs_sum){.note = 0};
        peak->sites[i] = (struct cs_peak_site){site.bytes, site.blocks, site.note};
    }
    cs_totals_free(&sites);
    cs_profile_free(&profile);
}

void cs_peak_before_release(void) {
    /* Steps of 2% keep a steady rise to a few hundred records, however far it goes. */
    enum { STEPS = 50 };
    if (is_at_least(highest.bytes + highest.bytes / STEPS)) record(&highest);
}

void cs_peak_read(struct cs_peak *peak) {
    *peak = highest;
    if (is_at_least(highest.bytes + 1)) record(peak);
}

void cs_peak_forget(void) { highest = (struct cs_peak){.bytes = 0}; }

static void start_afresh(void) {
    cs_peak_forget();
    if (!counts_inherited()) cs_samples_disown();
}
CS_AFTER_FORK(start_afresh);

CS_PUBLISH(peak, highest);

void cs_peak_fetch(void) {
    CS_FETCH(peak, highest);
    for (size_t i = 0; i < CS_PEAK_SITES; i++)
        highest.sites[i].stack = cs_stack_fetch(highest.sites[i].stack);
}
