#include "heap/tables/totals.h"
#include "base/sort.h"

/* A slot holds the position of a sum, counted from 1. */
static uint32_t *slot_of(const struct cs_totals *totals, uint64_t key) {
    uint32_t *slots = totals->index.items;
    for (size_t at = (size_t)cs_hash_mix(0, key);; at++) {
        uint32_t *slot = &slots[at & (totals->index.count - 1)];
        if (!*slot || cs_totals_at(totals, *slot - 1)->key == key) return slot;
    }
}

static void fill_index(struct cs_totals *totals) {
    for (uint32_t i = 0; i < totals->sums.count; i++)
        *slot_of(totals, cs_totals_at(totals, i)->key) = i + 1;
}

static bool grow_index(struct cs_totals *totals) {
    enum { FIRST_SLOTS = 1 << 10 };
    struct cs_array index = {.count = CS_MAX(4 * totals->index.count, (size_t)FIRST_SLOTS)};
    if (!cs_array_reserve(&index, index.count * sizeof(uint32_t))) return false;
    cs_array_free(&totals->index);
    totals->index = index;
    fill_index(totals);
    return true;
}

struct cs_sum *cs_totals_find(const struct cs_totals *totals, uint64_t key) {
    uint32_t position = totals->index.count ? *slot_of(totals, key) : 0;
    return position ? cs_totals_at(totals, position - 1) : NULL;
}

struct cs_sum *cs_totals_add(struct cs_totals *totals, uint64_t key, uint64_t bytes,
                             uint64_t blocks) {
    struct cs_sum *sum = cs_totals_find(totals, key);
    if (!sum) {
        bool has_room = 2 * totals->sums.count < totals->index.count || grow_index(totals);
        if (!has_room || !(sum = cs_array_add(&totals->sums, sizeof *sum))) {
            totals->incomplete = true;
            return NULL;
        }
        *sum = (struct cs_sum){.key = key};
        *slot_of(totals, key) = (uint32_t)totals->sums.count;
    }
    sum->bytes += bytes;
    sum->blocks += blocks;
    return sum;
}

static bool is_larger(const void *a, const void *b) {
    const struct cs_sum *first = a, *second = b;
    return first->bytes != second->bytes ? first->bytes > second->bytes : first->key < second->key;
}

size_t cs_totals_rank(struct cs_totals *totals, size_t most) {
    if (!totals->sums.count) return 0;
    cs_sort_first(totals->sums.items, totals->sums.count, most, sizeof(struct cs_sum), is_larger);
    memset(totals->index.items, 0, totals->index.count * sizeof(uint32_t));
    fill_index(totals);
    return CS_MIN(totals->sums.count, most);
}

void cs_totals_free(struct cs_totals *totals) {
    cs_array_free(&totals->sums);
    cs_array_free(&totals->index);
    totals->incomplete = false;
}
