#include "heap/sample/sampler.h"

#include "heap/model/features.h"
#include "heap/sample/peak.h"
#include "heap/stacks/tracer.h"
#include "os/fork.h"
#include "os/lock.h"
#include "state/settings.h"

enum {
    /* A site of 50 MB then has 200 samples, for a standard error of at most 7%. */
    LEAST_DISTANCE = 256 << 10,
    /* Beyond 1 GB the distance grows with the heap, so that few releases meet a used bucket. */
    SAMPLES_WANTED = 1 << 12,
    MOST_DISTANCE = 256 << 20,
    CACHED_STACKS = 1 << 10,
};

void (*cs_after_sample)(uint64_t new_bytes, const struct cs_caller *caller);

static cs_lock lock;

/* One for all threads. Samples are too rare to contend for it, and a tracer is large. */
static struct cs_tracer *tracer;

static size_t mean_distance(void) {
    uint64_t distance = CS_MIN(cs_samples_bytes() / SAMPLES_WANTED, (uint64_t)MOST_DISTANCE);
    /* The tracker has every stack already, so it can afford a more exact peak. */
    if (cs_heap_has(CS_TRACKS)) return CS_MAX((size_t)distance / 2, (size_t)LEAST_DISTANCE / 4);
    return CS_MAX((size_t)distance, (size_t)LEAST_DISTANCE);
}

static size_t random_below(size_t limit) {
    static _Atomic uint32_t seeds;
    static CS_THREAD_LOCAL uint64_t state;
    if (!state)
        state = cs_hash_mix(cs_hash_mix(cs_settings.started_ms, ++seeds), (uintptr_t)&state);
    state = cs_hash_mix(state, 1);
    return (size_t)((state >> 32) * limit >> 32);
}

/* Evenly spread from half the mean to one and a half. That is enough to keep out of step with any
 * loop. The usual exponential distances give more error, and need floating point. */
static size_t next_distance(size_t mean) { return mean / 2 + random_below(mean); }

/* As if the marks had begun long before. Otherwise a short thread would never be sampled. */
static size_t first_distance(size_t mean) {
    for (;;) {
        size_t distance = random_below(mean / 2 * 3) + 1;
        if (distance <= next_distance(mean)) return distance;
    }
}

struct cs_sample cs_sample_weigh(size_t *countdown, size_t size) {
    size_t mean = mean_distance();
    if (size >= 2 * mean) return (struct cs_sample){.bytes = size, .blocks = 1, .is_large = true};
    /* Interpreters with their own GIL share a countdown, so it is read once. */
    size_t mark = *(volatile size_t *)countdown, bytes = 0;
    if (!mark) mark = first_distance(mean);
    for (; mark <= size; mark += next_distance(mean)) bytes += mean;
    *countdown = mark - size;
    return (struct cs_sample){.bytes = bytes,
                              .blocks = (uint32_t)(bytes ? (bytes + size / 2) / size : 0)};
}

static void enter(void *block, struct cs_sample sample, uint64_t new_bytes,
                  const struct cs_caller *caller) {
    if (!block || !sample.bytes || !cs_heap_has(CS_SAMPLES)) return;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    if (cs_lock_take(&lock)) {
        if (!sample.stack && (tracer || (tracer = cs_tracer_make(CACHED_STACKS))))
            sample.stack = cs_tracer_walk(tracer, caller, 0);
        if (sample.stack && cs_heap_has(CS_SAMPLES)) cs_samples_add((uintptr_t)block, sample);
        cs_lock_release(&lock);
        if (cs_after_sample) cs_after_sample(new_bytes, caller);
    }
    cs_activity_end(before);
}

void cs_sample_enter(void *block, struct cs_sample sample, const struct cs_caller *caller) {
    enter(block, sample, sample.is_large ? sample.bytes : 0, caller);
}

void cs_sample_block(void *block, size_t size, cs_stack_id stack, const struct cs_caller *caller) {
    struct cs_sample sample = cs_sample_weigh(&cs_local.sample_countdown, size);
    sample.stack = stack;
    if (stack || caller) cs_sample_enter(block, sample, caller);
}

struct cs_sample cs_sample_release(void *block) {
    struct cs_sample sample = {.stack = 0};
    if (!cs_samples_may_have((uintptr_t)block) || !cs_heap_has(CS_SAMPLES) || !cs_lock_take(&lock))
        return sample;
    cs_peak_before_release();
    sample = cs_samples_remove((uintptr_t)block);
    cs_lock_release(&lock);
    return sample;
}

void cs_sample_resize(void *old, struct cs_sample before, void *block, size_t size,
                      const struct cs_caller *caller) {
    /* A string or a buffer may grow by a few bytes at a time. Its stack is then taken again only
     * when the size passes a power of two, which is when the highest bit changes. */
    bool keeps_stack = before.is_large && (before.bytes ^ size) < (before.bytes & size);
    if (!block) {
        enter(old, before, 0, caller);
    } else if (keeps_stack || cs_reaches_mark(&cs_local.sample_countdown, size)) {
        struct cs_sample after =
            keeps_stack ? before : cs_sample_weigh(&cs_local.sample_countdown, size);
        if (keeps_stack) after.bytes = size;
        enter(block, after, after.is_large ? size - CS_MIN(size, before.bytes) : 0, caller);
    }
}

void cs_sampler_note_peak(void) {
    if (!cs_lock_take(&lock)) return;
    cs_peak_before_release();
    cs_lock_release(&lock);
}

void cs_sampler_prepare(void) {
    cs_lock_take(&lock);
    if (!tracer && !cs_heap_has(CS_TRACKS)) tracer = cs_tracer_make(CACHED_STACKS);
    cs_samples_make_room();
    cs_stack_tree_prepare();
    cs_lock_release(&lock);
}

void cs_sampler_forget(void) {
    cs_lock_take(&lock);
    cs_samples_clear();
    cs_peak_forget();
    cs_lock_release(&lock);
}

/* Another thread may have been in the middle of a walk. */
static void drop_busy_tracer(void) {
    if (lock) tracer = NULL;
}
CS_AFTER_FORK(drop_busy_tracer);
