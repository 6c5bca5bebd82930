/* A tracer's cache from the hash of a stack to its number. It also counts the calls that each stack
 * makes, so that threads need not write to the nodes that they share. Only its own thread changes
 * it, but any may read the counts. */
#pragma once

#include "heap/tables/stack_tree.h"
#include "heap/tables/totals.h"

struct cs_cached_stack {
    uint64_t hash;
    _Atomic uint32_t stack, calls;
};

struct cs_stack_cache {
    uint32_t capacity, misses;
    _Atomic uint32_t mask; /* the part that is in use grows with the misses */
    _Alignas(16) struct cs_cached_stack slots[];
};

/* For zeroed memory with room for `capacity` slots, which is a power of two. */
void cs_stack_cache_start(struct cs_stack_cache *cache, uint32_t capacity);

/* A stack may be in either of two slots, so that two busy ones with the same index do not keep
 * evicting each other. `choice` is 0 for the likelier, or 1. The caller compares the hash. */
CS_INLINE struct cs_cached_stack *cs_stack_cache_slot(struct cs_stack_cache *cache, uint64_t hash,
                                                      unsigned choice) {
    return &cache->slots[(hash & CS_RELAXED_LOAD(&cache->mask)) ^ choice];
}

struct cs_cached_stack *cs_stack_cache_add(struct cs_stack_cache *cache, uint64_t hash,
                                           cs_stack_id stack);

/* Moves the count to the stack's node. */
void cs_cached_stack_flush(struct cs_cached_stack *cached);

CS_INLINE void cs_cached_stack_count(struct cs_cached_stack *cached, uint32_t calls) {
    calls += CS_RELAXED_LOAD(&cached->calls);
    CS_RELAXED_STORE(&cached->calls, calls);
    if (CS_UNLIKELY(calls > INT32_MAX)) cs_cached_stack_flush(cached);
}

/* Adds the calls that are not yet in the nodes, as `blocks` by stack. */
void cs_stack_cache_sum_calls(const struct cs_stack_cache *cache, struct cs_totals *totals);
