/* The sampled blocks that are still live, by address. Changes need the sampler's lock; the queries
 * and cs_samples_each() need none. */
#pragma once

#include "heap/model/block.h"

/* One block, which stands for `bytes` of memory in `blocks` blocks. */
struct cs_sample {
    uint64_t bytes;
    uint32_t blocks;
    cs_stack_id stack; /* 0 if there is no sample */
    bool is_large;     /* so large that it stands only for itself */
    bool is_object;    /* a small Python object, which only we have sent to malloc() */
    bool is_inherited; /* see cs_samples_disown() */
};

enum { CS_SAMPLE_BUCKETS = 1 << 14 };

/* Each holds the number of the first sample in its chain, or 0. */
extern _Atomic uint16_t cs_sample_buckets[CS_SAMPLE_BUCKETS] __attribute__((visibility("hidden")));

/* Neighbouring blocks get neighbouring buckets, which keeps those in the cache. The second term
 * spreads the large blocks, which all start at the same offset in a page. */
CS_INLINE _Atomic uint16_t *cs_sample_bucket(uintptr_t address) {
    return &cs_sample_buckets[((address >> 4) + (address >> 17)) % CS_SAMPLE_BUCKETS];
}

/* Every release asks this, and most are answered no. */
CS_INLINE bool cs_may_be_sampled(const void *block) {
    return atomic_load_explicit(cs_sample_bucket((uintptr_t)block), memory_order_relaxed);
}

/* Exact when it answers no. */
bool cs_samples_may_have(uintptr_t address);

/* For one more sample than there have ever been at once. */
bool cs_samples_make_room(void);

/* A sample replaces any other at its address. It is dropped if there is no room. */
void cs_samples_add(uintptr_t address, struct cs_sample sample);
struct cs_sample cs_samples_remove(uintptr_t address);
void cs_samples_clear(void);

/* The sum of their bytes, which estimates the live heap. */
uint64_t cs_samples_bytes(void);

/* For a forked child: marks the present samples as its parent's. They still count in that sum. */
void cs_samples_disown(void);
uint64_t cs_samples_inherited_bytes(void);

typedef void cs_sample_visitor(uintptr_t address, const struct cs_sample *sample, void *state);
void cs_samples_each(cs_sample_visitor *visit, void *state);

/* See state/published.h. */
void cs_samples_fetch(void);
