/* Sums of bytes and blocks by a key, for one thread. Start from a zeroed one. */
#pragma once

#include "os/memory.h"

struct cs_sum {
    uint64_t key, bytes, blocks;
    uint32_t note; /* for the caller to use as it likes */
};

struct cs_totals {
    struct cs_array sums; /* in the order of their first use, until they are ranked */
    struct cs_array index;
    bool incomplete; /* memory ran out */
};

/* The key's sum, which is valid until the next call. NULL if memory is exhausted. */
struct cs_sum *cs_totals_add(struct cs_totals *totals, uint64_t key, uint64_t bytes,
                             uint64_t blocks);

/* NULL if the key has none. */
struct cs_sum *cs_totals_find(const struct cs_totals *totals, uint64_t key);

/* Puts first, in order, the `most` sums with the most bytes, and returns how many that is. */
size_t cs_totals_rank(struct cs_totals *totals, size_t most);
void cs_totals_free(struct cs_totals *totals);

CS_INLINE struct cs_sum *cs_totals_at(const struct cs_totals *totals, size_t index) {
    return (struct cs_sum *)totals->sums.items + index;
}
