/* The sampled heap, together with any mapped memory that is measured, at its largest. */
#pragma once

#include "heap/model/block.h"

enum { CS_PEAK_SITES = 32 };

struct cs_peak {
    uint64_t bytes, time_ms; /* no bytes if the heap has always been small */
    struct cs_peak_site {
        uint64_t bytes, blocks;
        cs_stack_id stack; /* the site's largest; 0 after the last site */
    } sites[CS_PEAK_SITES];
};

/* Call it with the sampler's lock, before a sample is removed. Only then can the heap have peaked,
 * so one that just grows costs nothing. */
void cs_peak_before_release(void);

/* The peak so far, which may be now. It takes no lock. */
void cs_peak_read(struct cs_peak *peak);

void cs_peak_forget(void);

/* See state/published.h. */
void cs_peak_fetch(void);
