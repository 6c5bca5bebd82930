/* What the allocation hooks do at the moment. A heap level is only a name for a set of these
 * features (entry/levels.c has the table); all other code asks for the feature that it needs. */
#pragma once

#include "base/base.h"

enum cs_feature {
    CS_RECORDS_RECENT = 1 << 0, /* each thread keeps its last calls in a ring */
    CS_TRACKS = 1 << 1,         /* every live block is in a table, with its stack */
    CS_JUDGES_FREES = 1 << 2,   /* we see every call, so a free of no known block is misuse */
    CS_CHECKS = 1 << 3,         /* new blocks get canaries or a guard page */
    /* Some blocks may have those, and only we can free them. This one is never turned off. */
    CS_HAS_CHECKED_BLOCKS = 1 << 4,
    CS_PROFILES = 1 << 5,   /* dumps describe the whole heap, or say why tracking has stopped */
    CS_SAMPLES = 1 << 6,    /* a few blocks are followed, which stand for all (heap/sample/) */
    CS_GUARDS_ALL = 1 << 7, /* with CS_CHECKS: every block gets a guard page, not only a sample */
};

extern struct cs_heap {
    _Atomic unsigned features;
    /* Counts the moments that blocks may be sorted by, such as the start of a leak check. */
    _Atomic uint32_t checkpoints;
    uint32_t own_checkpoint;     /* in a forked child: what is older than this was its parent's */
    const char *_Atomic failure; /* why tracking has stopped, as a sentence; or NULL */
    const char *suppressions;    /* the lines that the program has for LeakSanitizer; or NULL */
    bool operators_are_mixed;    /* some calls of new and delete no longer reach us as such */
    bool sizes_are_rounded; /* a block from new has taken on the size that its allocator gave it */
} cs_heap __attribute__((visibility("hidden")));

CS_INLINE unsigned cs_heap_features(void) {
    return atomic_load_explicit(&cs_heap.features, memory_order_relaxed);
}

/* Whether any of these features is on. */
CS_INLINE bool cs_heap_has(unsigned features) { return cs_heap_features() & features; }

void cs_heap_set_features(unsigned features);

/* Turns off tracking and all that rests on it. The second keeps a sentence that says why. */
void cs_tracking_stop(void);
void cs_tracking_fail(const char *sentence);

/* The usual reason. */
extern const char cs_tracker_exhausted[];
