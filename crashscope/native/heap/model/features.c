#include "heap/model/features.h"

#include "state/published.h"

struct cs_heap cs_heap;

const char cs_tracker_exhausted[] =
    "Tracking stopped: its memory ran out, or a signal handler allocated inside the allocator.";

void cs_heap_set_features(unsigned features) {
    bool has_checked = features & CS_CHECKS || cs_heap_has(CS_HAS_CHECKED_BLOCKS);
    cs_heap.features = features | (has_checked ? CS_HAS_CHECKED_BLOCKS : 0U);
}

void cs_tracking_stop(void) {
    cs_heap.features &= ~(unsigned)(CS_TRACKS | CS_JUDGES_FREES | CS_CHECKS | CS_GUARDS_ALL);
}

void cs_tracking_fail(const char *sentence) {
    if (!cs_heap_has(CS_TRACKS)) return;
    cs_heap.failure = sentence;
    cs_tracking_stop();
}

CS_PUBLISH(heap, cs_heap);
