#include "unwind/rules.h"

#include "unwind/tables.h"

struct cs_pair cs_rule_cache[CS_RULE_CACHE_SIZE];

static bool to_slot(const struct cs_row *row, uintptr_t column, int16_t *slot) {
    intptr_t offset = (intptr_t)row->operands[column];
    *slot = (int16_t)(offset / (intptr_t)CS_WORD);
    return row->kinds[column] == CS_AT_OFFSET && *slot && *slot * (intptr_t)CS_WORD == offset;
}

static union cs_rule reduce(uintptr_t address) {
    union cs_rule rule = {.bits = 0};
    struct cs_function_entry entry;
    struct cs_row row;
    if (!cs_find_function_entry(address, &entry) || !cs_compute_row(&entry, address, &row)) {
        rule.kind = CS_RULE_NO_TABLE;
    } else if (entry.is_signal_frame) {
        rule.kind = CS_RULE_SIGNAL;
    } else if (row.kinds[entry.return_column] == CS_UNDEFINED) {
        rule.kind = CS_RULE_ROOT;
    } else {
        bool from_fp = row.cfa_register == CS_REGISTER_FP;
        rule.cfa_offset = row.cfa_offset & 0xfffffff;
        bool simple = !row.cfa_expression && (from_fp || row.cfa_register == CS_REGISTER_SP) &&
                      rule.cfa_offset == row.cfa_offset &&
                      row.kinds[CS_REGISTER_SP] == CS_UNCHANGED &&
                      to_slot(&row, entry.return_column, &rule.ra_slot) &&
                      (!CS_CALL_PUSHES || rule.ra_slot == -1) &&
                      (row.kinds[CS_REGISTER_FP] == CS_UNCHANGED ||
                       to_slot(&row, CS_REGISTER_FP, &rule.fp_slot));
        rule.kind = !simple ? CS_RULE_FULL_ROW : from_fp ? CS_RULE_FROM_FP : CS_RULE_FROM_SP;
    }
    return rule;
}

/* An address whose place is taken has a second one, so two hot addresses do not evict each other.
 */
union cs_rule cs_rule_missed(uintptr_t return_address) {
    struct cs_pair *first = &cs_rule_cache[cs_rule_index(return_address)];
    struct cs_pair *second = &cs_rule_cache[cs_hash_mix(0, return_address) % CS_RULE_CACHE_SIZE];
    union cs_rule rule;
    if (cs_pair_get(second, return_address, &rule.bits)) return rule;
    rule = reduce(return_address - 1);
    bool displace = cs_pair_used(first) && (!cs_pair_used(second) || cs_arch_ticks() >> 8 & 1);
    cs_pair_set(displace ? second : first, return_address, rule.bits);
    return rule;
}

void cs_rules_forget(void) { cs_pairs_clear(cs_rule_cache, CS_RULE_CACHE_SIZE); }
