/* A key and its value, as an entry of a cache that threads share with no lock. The key is stored
 * XORed with the value. So if two threads write at once and one half of each survives, the entry
 * matches no key, and is merely a miss. */
#pragma once

#include "base/base.h"

struct cs_pair {
    _Atomic uint64_t check, value;
};

CS_INLINE bool cs_pair_get(struct cs_pair *pair, uint64_t key, uint64_t *value) {
    *value = atomic_load_explicit(&pair->value, memory_order_relaxed);
    return (atomic_load_explicit(&pair->check, memory_order_relaxed) ^ *value) == key;
}

CS_INLINE void cs_pair_set(struct cs_pair *pair, uint64_t key, uint64_t value) {
    atomic_store_explicit(&pair->value, value, memory_order_relaxed);
    atomic_store_explicit(&pair->check, key ^ value, memory_order_relaxed);
}

CS_INLINE bool cs_pair_used(struct cs_pair *pair) {
    return atomic_load_explicit(&pair->check, memory_order_relaxed) != 0;
}

/* Leaves unused entries unwritten, so that their pages stay unallocated. */
static inline void cs_pairs_clear(struct cs_pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (cs_pair_used(&pairs[i])) cs_pair_set(&pairs[i], 0, 0);
}
