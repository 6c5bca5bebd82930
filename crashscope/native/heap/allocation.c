#include "heap/allocation.h"

void *cs_release_maybe_sampled(const struct cs_call *call, void *block) {
    /* The ring has no other Python objects, and this one would only puzzle its reader. */
    if (cs_sample_release(block).is_object && !cs_heap_has(CS_TRACKS)) return cs_pass_on(call);
    return cs_release_unsampled(*call, block);
}
