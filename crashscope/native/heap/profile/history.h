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
    struct cs_array series;
};

extern struct cs_history cs_history;

/* Sums a profile by site. A sum's note is the site's largest stack. A history can do without the
 * small stacks of Python's imports, which are most of all stacks and never grow. */
void cs_sum_sites(struct cs_profile *profile, struct cs_totals *sites, bool for_history);

void cs_history_add(uint64_t time_ms, const struct cs_totals *sites);
void cs_history_clear(void);
