/* Live bytes by site over time, in bounded memory. The run is cut into equal periods; when there
 * are too many, neighbours are joined. A period keeps its lowest sample, so that memory which comes
 * and goes does not look like a trend. All of this needs the dump lock. */
#pragma once

#include "heap/profile/profile.h"

enum { CS_PERIODS = 64 };

struct cs_series {
    uint32_t site;
    cs_stack_id stack; /* the site's largest when the site was at its own largest */
    uint64_t peak, last_sample;
    uint64_t lowest[CS_PERIODS];
};

struct cs_history {
    size_t count; /* of periods, of which the last is still open */
    uint64_t period_ms;
    uint64_t times_ms[CS_PERIODS]; /* of each one's first sample */
    /* The program's work up to those times. It tells a site that has levelled off from one that
     * only has nothing to do. */
    uint64_t cpu_us[CS_PERIODS], waits[CS_PERIODS];
    uint64_t resident[CS_PERIODS];                  /* the highest sample */
    uint64_t live[CS_PERIODS], imports[CS_PERIODS]; /* the lowest: of all lines, and of that part */
    uint64_t last_import_ms;                        /* when imports last added much */
    _Atomic uint64_t limit;                         /* on memory, as last seen; or 0 */
    struct cs_array series;
};

extern struct cs_history cs_history;

/* Sums a profile by site. A sum's note is the site's largest stack. A history can do without the
 * small stacks of Python's imports, which are most of all stacks and never grow. Their sum is
 * left in the profile. */
void cs_sum_sites(struct cs_profile *profile, struct cs_totals *sites, bool for_history);

/* For the heap monitor's thread, whose own work does not count. */
void cs_history_add(const struct cs_profile *profile, const struct cs_totals *sites);

/* Where no thread takes profiles, the watch on memory adds its readings, which have no sites.
 * It is in an allocation hook and takes no dump lock, so a dump may see half of a change. */
void cs_history_add_totals(uint64_t time_ms, uint64_t resident, uint64_t live);

void cs_history_clear(void);

/* When the imports ended, after which a short run needs frequent profiles again. It is 0 if this
 * newest profile shows them going on. The heap monitor's thread may ask without the lock. */
uint64_t cs_history_start_of_work_ms(const struct cs_profile *profile);

/* See state/published.h. It takes the totals, and no series. */
void cs_history_fetch(void);
