#include "unwind/rules.h"

#include "base/pair.h"
#include "os/os.h"
#include "unwind/derive.h"
#include "unwind/signal_frame.h"

_Atomic uint64_t cs_rule_cache[1 << CS_RULE_INDEX_BITS];

/* Keeps what the cache has evicted, so that two hot addresses with one index stay cheap. */
static struct cs_pair evicted[1 << 12];

static struct cs_pair *evicted_entry(uintptr_t return_address) {
    return &evicted[cs_hash_mix(0, return_address) % CS_COUNT(evicted)];
}

/* Set for each page that a rule was ever made for, so that most unloading needs no search. */
enum { PAGE = 4096 };
static atomic_bool pages_with_rules[1 << 13];

static atomic_bool *page_flag(uintptr_t address) {
    return &pages_with_rules[address / PAGE % CS_COUNT(pages_with_rules)];
}

static bool is_saved_at(const struct cs_row *row, uintptr_t column, uintptr_t offset) {
    return row->kinds[column] == CS_AT_OFFSET && row->operands[column] == offset;
}

/* A function that aligns its stack keeps the CFA in its frame. gcc describes that by two fixed
 * DWARF expressions, which are recognised here by their bytes. */
static union cs_rule reduce_realigned(const struct cs_row *row, uintptr_t return_column) {
    enum { PLUS_FP = 0x70 + CS_REGISTER_FP, DEREF = 0x06, SMALL_NEGATIVE = 0x40 };
    const char at_fp[] = {2, (char)PLUS_FP, 0};
    uint8_t offset = cs_peek8(row->cfa_expression + 2); /* a signed LEB128 of one byte */
    const char below_fp[] = {3, (char)PLUS_FP, (char)((offset & 0x7c) | SMALL_NEGATIVE), DEREF};
    if (!CS_CALL_PUSHES || !cs_peek_equals(row->cfa_expression, below_fp, sizeof below_fp) ||
        row->kinds[CS_REGISTER_FP] != CS_AT_EXPRESSION ||
        !cs_peek_equals(row->operands[CS_REGISTER_FP], at_fp, sizeof at_fp) ||
        row->kinds[CS_REGISTER_SP] != CS_UNCHANGED || !is_saved_at(row, return_column, -CS_WORD))
        return (union cs_rule){.kind = CS_RULE_FULL_ROW};
    return (union cs_rule){.kind = CS_RULE_REALIGNED, .slot = (0x80U - offset) / CS_WORD & 0x3f};
}

/* Makes the rule first, and then checks that it says the same as the row did. */
static union cs_rule reduce_row(const struct cs_row *row, uintptr_t return_column) {
    if (row->kinds[return_column] == CS_UNDEFINED) return (union cs_rule){.kind = CS_RULE_ROOT};
    if (row->cfa_expression) return reduce_realigned(row, return_column);
    bool from_fp = row->cfa_register == CS_REGISTER_FP;
    uintptr_t fp_offset =
        CS_CALL_PUSHES ? row->operands[CS_REGISTER_FP] : row->operands[return_column] - CS_WORD;
    union cs_rule rule = {.bits = 0};
    rule.kind = from_fp ? CS_RULE_FROM_FP : CS_RULE_FROM_SP;
    rule.cfa_words = row->cfa_offset / CS_WORD & ((1U << CS_RULE_CFA_BITS) - 1);
    rule.saves_fp = row->kinds[CS_REGISTER_FP] != CS_UNCHANGED;
    if (rule.saves_fp || !CS_CALL_PUSHES)
        rule.slot = (0 - fp_offset) / CS_WORD & ((1U << CS_RULE_SLOT_BITS) - 1);

    bool says_the_same =
        (from_fp || row->cfa_register == CS_REGISTER_SP) && rule.cfa_words &&
        rule.cfa_words * CS_WORD == row->cfa_offset && row->kinds[CS_REGISTER_SP] == CS_UNCHANGED &&
        is_saved_at(row, return_column, cs_rule_ra_address(rule, 0)) &&
        (!rule.saves_fp ||
         (rule.slot && is_saved_at(row, CS_REGISTER_FP, cs_rule_fp_address(rule, 0))));
    return says_the_same ? rule : (union cs_rule){.kind = CS_RULE_FULL_ROW};
}

static union cs_rule reduce(uintptr_t return_address) {
    uintptr_t address = return_address - 1;
    struct cs_function_entry entry;
    struct cs_row row;
    if (cs_signal_frame_offset(return_address)) return (union cs_rule){.kind = CS_RULE_SIGNAL};
    if (cs_find_function_entry(address, &entry) && cs_compute_row(&entry, address, &row))
        return entry.is_signal_frame ? (union cs_rule){.kind = CS_RULE_SIGNAL}
                                     : reduce_row(&row, entry.return_column);
    if (!cs_derive_row(return_address, false, &row))
        return (union cs_rule){.kind = CS_RULE_NO_TABLE};
    union cs_rule rule = reduce_row(&row, CS_REGISTER_RA);
    rule.derived = true;
    return rule;
}

union cs_rule cs_rule_missed(uintptr_t return_address) {
    uint64_t bits;
    if (!cs_pair_get(evicted_entry(return_address), return_address, &bits)) {
        atomic_store_explicit(page_flag(return_address), true, memory_order_relaxed);
        bits = reduce(return_address).bits % (1U << CS_RULE_BITS);
        if (*cs_rule_entry(return_address))
            cs_pair_set(evicted_entry(return_address), return_address, bits);
    }
    atomic_store_explicit(cs_rule_entry(return_address), cs_rule_mix(bits, return_address),
                          memory_order_relaxed);
    return (union cs_rule){.bits = (uint32_t)bits};
}

/* No cache holds every program's return addresses, and working out one rule can take long: in a
 * vast function, in code without tables, or among thousands of modules. So that work may take one
 * part in SHARE of the time. Like a token bucket, it may run ahead of that by BURST_MS, which is
 * more than starting a large program needs. The clock ticks in milliseconds, so most rules are
 * charged nothing and a few too much, which is right on average. */
bool cs_rule_if_affordable(uintptr_t return_address, union cs_rule *rule) {
    enum {
        SHARE = 32,
        BURST_MS = 24,
        FREE_RULES = 256,    /* a small program has whole stacks on the slowest machine */
        MOST_CHARGED_MS = 3, /* any longer, and the thread was probably not running */
        REFUSALS = 64,       /* between looks at the clock */
    };
    static _Atomic uint64_t paid_off_ms, rule_count;
    static CS_THREAD_LOCAL unsigned refusals_left;
    uint64_t bits;
    if (cs_pair_get(evicted_entry(return_address), return_address, &bits)) {
        *rule = cs_rule_missed(return_address);
        return true;
    }
    if (refusals_left) {
        refusals_left--;
        return false;
    }
    uint64_t now = cs_os_monotonic_ms(), due = CS_MAX(paid_off_ms, now);
    if (due - now > (uint64_t)SHARE * BURST_MS) {
        refusals_left = REFUSALS;
        return false;
    }
    *rule = cs_rule_missed(return_address);
    uint64_t taken = cs_os_monotonic_ms() - now;
    if (rule_count++ >= FREE_RULES && taken)
        paid_off_ms = due + SHARE * CS_MIN(taken, (uint64_t)MOST_CHARGED_MS);
    return true;
}

void cs_rules_forget(uintptr_t start, uintptr_t end) {
    uintptr_t page = start, last = start + CS_MIN(end - start, CS_COUNT(pages_with_rules) * PAGE);
    while (page < last && !*page_flag(page)) page += PAGE;
    if (page >= last) return;
    for (struct cs_pair *pair = evicted; pair < evicted + CS_COUNT(evicted); pair++)
        if (cs_within((uintptr_t)(pair->check ^ pair->value), start, end)) cs_pair_set(pair, 0, 0);
    for (size_t i = 0; i < CS_COUNT(cs_rule_cache); i++) {
        uint64_t entry = atomic_load_explicit(&cs_rule_cache[i], memory_order_relaxed);
        if (cs_within((uintptr_t)(entry >> CS_RULE_BITS << CS_RULE_INDEX_BITS | i), start, end))
            atomic_store_explicit(&cs_rule_cache[i], 0, memory_order_relaxed);
    }
}
