#include "heap/tables/tally.h"

/* A slot holds the position of a sum, counted from 1. */
static uint32_t *slot_of(const struct cs_tally *tally, uint64_t key) {
    uint32_t *slots = tally->index.items;
    for (size_t at = (size_t)cs_hash_mix(0, key);; at++) {
        uint32_t *slot = &slots[at & (tally->index.count - 1)];
        if (!*slot || cs_tally_at(tally, *slot - 1)->key == key) return slot;
    }
}

static void fill_index(struct cs_tally *tally) {
    for (uint32_t i = 0; i < tally->sums.count; i++)
        *slot_of(tally, cs_tally_at(tally, i)->key) = i + 1;
}

static bool grow_index(struct cs_tally *tally) {
    enum { FIRST_SLOTS = 1 << 10 };
    struct cs_array index = {.count = CS_MAX(4 * tally->index.count, (size_t)FIRST_SLOTS)};
    if (!cs_array_reserve(&index, index.count * sizeof(uint32_t))) return false;
    cs_array_free(&tally->index);
    tally->index = index;
    fill_index(tally);
    return true;
}

struct cs_sum *cs_tally_find(const struct cs_tally *tally, uint64_t key) {
    uint32_t position = tally->index.count ? *slot_of(tally, key) : 0;
    return position ? cs_tally_at(tally, position - 1) : NULL;
}

struct cs_sum *cs_tally_add(struct cs_tally *tally, uint64_t key, uint64_t bytes, uint64_t blocks) {
    struct cs_sum *sum = cs_tally_find(tally, key);
    if (!sum) {
        bool has_room = 2 * tally->sums.count < tally->index.count || grow_index(tally);
        if (!has_room || !(sum = cs_array_add(&tally->sums, sizeof *sum))) {
            tally->incomplete = true;
            return NULL;
        }
        *sum = (struct cs_sum){.key = key};
        *slot_of(tally, key) = (uint32_t)tally->sums.count;
    }
    sum->bytes += bytes;
    sum->blocks += blocks;
    return sum;
}

static bool is_larger(const void *a, const void *b) {
    const struct cs_sum *first = a, *second = b;
    return first->bytes != second->bytes ? first->bytes > second->bytes : first->key < second->key;
}

void cs_tally_rank(struct cs_tally *tally) {
    if (!tally->sums.count) return;
    cs_sort(tally->sums.items, tally->sums.count, sizeof(struct cs_sum), is_larger);
    memset(tally->index.items, 0, tally->index.count * sizeof(uint32_t));
    fill_index(tally);
}

void cs_tally_free(struct cs_tally *tally) {
    cs_array_free(&tally->sums);
    cs_array_free(&tally->index);
    tally->incomplete = false;
}
