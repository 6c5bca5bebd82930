#include "heap/stacks/stack_cache.h"

void cs_stack_cache_start(struct cs_stack_cache *cache, uint32_t capacity) {
    enum { FIRST_SLOTS = 256 };
    cache->capacity = capacity;
    cache->mask = FIRST_SLOTS - 1;
}

void cs_cached_stack_flush(struct cs_cached_stack *cached) {
    uint32_t calls = CS_RELAXED_LOAD(&cached->calls);
    if (!calls) return;
    _Atomic uint32_t *total = &cs_node_of(CS_RELAXED_LOAD(&cached->stack))->calls;
    if (atomic_fetch_add_explicit(total, calls, memory_order_relaxed) > UINT32_MAX - calls)
        CS_RELAXED_STORE(total, UINT32_MAX);
    CS_RELAXED_STORE(&cached->calls, 0);
}

static void replace(struct cs_cached_stack *slot, uint64_t hash, cs_stack_id stack) {
    cs_cached_stack_flush(slot);
    slot->hash = hash;
    CS_RELAXED_STORE(&slot->stack, stack);
}

static void widen(struct cs_stack_cache *cache) {
    uint32_t old_mask = cache->mask, mask = CS_MIN(old_mask * 4 + 3, cache->capacity - 1);
    for (struct cs_cached_stack *slot = cache->slots; slot <= &cache->slots[old_mask]; slot++) {
        size_t distance = (size_t)(slot->hash & (mask ^ old_mask));
        if (!distance) continue;
        replace(slot + distance, slot->hash, CS_RELAXED_LOAD(&slot->stack));
        replace(slot, 0, 0);
    }
    cache->mask = mask;
    cache->misses = 0;
}

struct cs_cached_stack *cs_stack_cache_add(struct cs_stack_cache *cache, uint64_t hash,
                                           cs_stack_id stack) {
    if (++cache->misses > cache->mask / 4 && cache->mask < cache->capacity - 1) widen(cache);
    struct cs_cached_stack *first = cs_stack_cache_slot(cache, hash, 0);
    struct cs_cached_stack *second = cs_stack_cache_slot(cache, hash, 1);
    /* If both are in use, they give way in turn. */
    struct cs_cached_stack *slot =
        first->hash && (!second->hash || cache->misses % 2) ? second : first;
    replace(slot, hash, stack);
    return slot;
}

void cs_stack_cache_sum_calls(const struct cs_stack_cache *cache, struct cs_totals *totals) {
    for (size_t i = 0; i <= cache->mask; i++) {
        uint32_t calls = CS_RELAXED_LOAD(&cache->slots[i].calls);
        if (calls) cs_totals_add(totals, CS_RELAXED_LOAD(&cache->slots[i].stack), 0, calls);
    }
}
