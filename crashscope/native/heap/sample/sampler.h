/* An estimate of where the live heap was allocated, at a cost that allows leaving it on.
 *
 * Think of all the bytes that a thread allocates as one line, with a mark at random distances. A
 * block is sampled if a mark falls in it, and then stands for the mean distance between marks. So
 * each block's expected weight is its size, and the estimate has no bias. A block that is too large
 * to miss a mark is entered with its true size. */
#pragma once

#include "heap/model/call.h"
#include "heap/tables/samples.h"

/* Counts an allocation against a countdown to the next mark, which starts as 0. If this returns
 * true it has changed nothing, and cs_sample_weigh() must follow. */
CS_INLINE bool cs_reaches_mark(size_t *countdown, size_t size) {
    if (CS_UNLIKELY(size >= *countdown)) return true;
    *countdown -= size;
    return false;
}

/* Moves the countdown past the block. The sample has no stack yet, and may have no bytes. */
struct cs_sample cs_sample_weigh(size_t *countdown, size_t size);

/* Enters a sample that has bytes. Unless it has a stack, that is walked from the caller. */
void cs_sample_enter(void *block, struct cs_sample sample, const struct cs_caller *caller);

/* Weighs a block by the thread's countdown, and enters it. If `stack` is 0, `caller` is needed. */
void cs_sample_block(void *block, size_t size, cs_stack_id stack, const struct cs_caller *caller);

/* For a new block, which may be NULL. */
CS_INLINE void cs_sample_allocation(void *block, size_t size, struct cs_caller caller) {
    if (!cs_reaches_mark(&cs_local.sample_countdown, size)) return;
    struct cs_caller copy = caller;
    cs_sample_block(block, size, 0, &copy);
}

/* Ends the block's sample and returns it. Ask cs_may_be_sampled() first. */
struct cs_sample cs_sample_release(void *block);

/* For what realloc() has returned, given the old block's sample. */
void cs_sample_resize(void *old, struct cs_sample before, void *block, size_t size,
                      const struct cs_caller *caller);

/* Call it before mapped memory, which counts towards the peak too, may fall. */
void cs_sampler_note_peak(void);

/* Maps the tables. Left until the first sample, they would lie against the program's first large
 * block, and take an overrun of it that should have faulted. */
void cs_sampler_prepare(void);

/* Call it when the feature has been turned off, as releases may now go unseen. */
void cs_sampler_forget(void);

/* Is called after each sample, with no lock held. `new_bytes` is the size of a large block that has
 * just been made, or 0. `caller` may be NULL. */
extern void (*cs_after_sample)(uint64_t new_bytes, const struct cs_caller *caller);
