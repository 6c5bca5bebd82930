/* Sums of bytes and blocks by a key, for one thread. Start from a zeroed tally. */
#pragma once

#include "heap/tables/memory.h"

struct cs_sum {
    uint64_t key, bytes, blocks;
    uint32_t note; /* the user's */
};

struct cs_tally {
    struct cs_array sums; /* in the order of their first use, until they are ranked */
    struct cs_array index;
    bool incomplete; /* memory ran out */
};

/* The key's sum, which is valid until the next call. NULL if memory is exhausted. */
struct cs_sum *cs_tally_add(struct cs_tally *tally, uint64_t key, uint64_t bytes, uint64_t blocks);

/* NULL if the key has none. */
struct cs_sum *cs_tally_find(const struct cs_tally *tally, uint64_t key);

/* Puts the sums with the most bytes first. */
void cs_tally_rank(struct cs_tally *tally);
void cs_tally_free(struct cs_tally *tally);

CS_INLINE struct cs_sum *cs_tally_at(const struct cs_tally *tally, size_t index) {
    return (struct cs_sum *)tally->sums.items + index;
}
