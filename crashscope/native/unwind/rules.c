#include "unwind/rules.h"

#include "base/pair.h"
#include "unwind/tables.h"

_Atomic uint64_t cs_rule_cache[1 << CS_RULE_INDEX_BITS];

/* Keeps what the cache has evicted, so that two hot addresses with one index stay cheap. */
static struct cs_pair evicted[1 << 12];

static struct cs_pair *evicted_entry(uintptr_t return_address) {
    return &evicted[cs_hash_mix(0, return_address) % CS_COUNT(evicted)];
}

static bool is_saved_at(const struct cs_row *row, uintptr_t column, uintptr_t offset) {
    return row->kinds[column] == CS_AT_OFFSET && row->operands[column] == offset;
}

static union cs_rule reduce_row(const struct cs_row *row, uintptr_t return_column) {
    bool from_fp = row->cfa_register == CS_REGISTER_FP;
    bool saves_fp = row->kinds[CS_REGISTER_FP] != CS_UNCHANGED;
    union cs_rule rule = {.bits = 0};
    rule.kind = from_fp ? CS_RULE_FROM_FP : CS_RULE_FROM_SP;
    rule.cfa_words = row->cfa_offset / CS_WORD & 0xffff;
    if (saves_fp) rule.fp_slot = (0 - row->operands[CS_REGISTER_FP]) / CS_WORD & 0x7ff;

    bool says_the_same = !row->cfa_expression && (from_fp || row->cfa_register == CS_REGISTER_SP) &&
                         rule.cfa_words && rule.cfa_words * CS_WORD == row->cfa_offset &&
                         row->kinds[CS_REGISTER_SP] == CS_UNCHANGED &&
                         is_saved_at(row, return_column, cs_rule_ra_address(rule, 0)) &&
                         (!saves_fp || (rule.fp_slot && is_saved_at(row, CS_REGISTER_FP,
                                                                    cs_rule_fp_address(rule, 0))));
    return says_the_same ? rule : (union cs_rule){.kind = CS_RULE_FULL_ROW};
}

static union cs_rule reduce(uintptr_t address) {
    struct cs_function_entry entry;
    struct cs_row row;
    if (!cs_find_function_entry(address, &entry) || !cs_compute_row(&entry, address, &row))
        return (union cs_rule){.kind = CS_RULE_NO_TABLE};
    if (entry.is_signal_frame) return (union cs_rule){.kind = CS_RULE_SIGNAL};
    if (row.kinds[entry.return_column] == CS_UNDEFINED)
        return (union cs_rule){.kind = CS_RULE_ROOT};
    return reduce_row(&row, entry.return_column);
}

union cs_rule cs_rule_missed(uintptr_t return_address) {
    uint64_t bits;
    if (!cs_pair_get(evicted_entry(return_address), return_address, &bits)) {
        bits = reduce(return_address - 1).bits % (1U << CS_RULE_BITS);
        if (*cs_rule_entry(return_address))
            cs_pair_set(evicted_entry(return_address), return_address, bits);
    }
    atomic_store_explicit(cs_rule_entry(return_address), cs_rule_mix(bits, return_address),
                          memory_order_relaxed);
    return (union cs_rule){.bits = (uint32_t)bits};
}

void cs_rules_forget(void) {
    cs_pairs_clear(evicted, CS_COUNT(evicted));
    for (size_t i = 0; i < CS_COUNT(cs_rule_cache); i++)
        if (atomic_load_explicit(&cs_rule_cache[i], memory_order_relaxed)) cs_rule_cache[i] = 0;
}
