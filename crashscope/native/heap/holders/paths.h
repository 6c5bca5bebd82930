/* From the samples of a search to the few paths that hold a site. */
#pragma once

#include "heap/holders/roots.h"
#include "heap/holders/spelling.h"

/* A part of a site's memory, and what keeps it alive. */
struct cs_holder {
    uint32_t site, unload_count;
    cs_stack_id stack;
    uint64_t site_bytes, bytes; /* when the search began; and of those, this holder's */
    bool is_partial;            /* the search ran out of time or room */
    enum cs_step root;
    uintptr_t word;               /* the address of a native root */
    struct cs_native_frame frame; /* that has it, if it is on a stack */
    char path[320];               /* from a Python root */
    char type[64];                /* of most of the Python objects among these bytes */
};

/* Adds a `struct cs_holder` to the array for each. If there is none, one with no bytes says so. */
void cs_add_holders(struct cs_search *search, struct cs_code_names *names,
                    const struct cs_array *native_frames, const struct cs_sought_site *site,
                    struct cs_array *holders);
