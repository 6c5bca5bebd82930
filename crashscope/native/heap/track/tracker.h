/* What the allocation hooks do at `track` and `check`. */
#pragma once

#include "heap/model/block.h"
#include "heap/recent/recent.h"

enum cs_tracking {
    CS_TRACKING_OFF,
    CS_TRACKING_DRAIN, /* after `check`: nothing is recorded, but checked blocks are still ours */
    CS_TRACKING_TRACK,
    CS_TRACKING_CHECK,
};

struct cs_tracker {
    _Atomic enum cs_tracking mode;
    bool judges_frees;                /* every call is ours, and the program asked for a level */
    bool stands_in_for_operators;     /* new and delete are standard, so we may do their work */
    bool operators_are_mixed;         /* some calls of new and delete no longer reach us as such */
    _Atomic uint32_t crashed_process; /* whose crash dump is to be its last */
    _Atomic uint32_t checkpoints;     /* how many have begun */
    const char *_Atomic failure;      /* why tracking has stopped, as a sentence */
};

extern struct cs_tracker cs_tracker __attribute__((visibility("hidden")));

/* Set around a call of the allocator, which may call its own hooked functions in turn. */
extern CS_THREAD_LOCAL bool cs_inside_allocator;

CS_INLINE enum cs_tracking cs_tracking(void) {
    return atomic_load_explicit(&cs_tracker.mode, memory_order_relaxed);
}

void cs_tracking_stop(void);
void cs_tracking_fail(const char *sentence);

/* One call by the program. The operation of a call of Python's allocator is CS_NO_OPERATION. */
struct cs_call {
    struct cs_caller caller;
    enum cs_operation operation;
};

/* Enters a new block, or NULL, that the allocator has returned, and returns it. Unless the
 * operation is CS_CALLOC or CS_REALLOC, its content is taken to be left over. */
void *cs_track_block(void *block, size_t size, const struct cs_call *call);

/* At `check`, a block with canaries or guard pages; an alignment of 0 is the usual one. Where the
 * result is NULL, ask the allocator. */
void *cs_track_checked(size_t size, size_t alignment, bool zeroed, const struct cs_call *call);

/* Whether the block must still be given to the allocator. Misuse aborts. */
bool cs_track_release(void *block, const struct cs_call *call);

/* All of realloc() for a size other than 0, given the function that would have done the work. */
typedef void *cs_reallocator(void *block, size_t size);
void *cs_track_reallocate(void *block, size_t size, cs_reallocator *reallocate,
                          const struct cs_call *call);

/* Whether the block is checked, and so has no more room than `*size`. */
bool cs_track_exact_size(void *block, size_t *size);

/* The program has been told that a plain block has this much room. */
void cs_track_set_size(void *block, size_t size);

/* The stack of a call that is no allocation; 0 if it is not to be recorded. */
cs_stack_id cs_track_stack(const struct cs_caller *caller);
