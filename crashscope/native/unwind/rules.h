/* The quick way up a stack. Nearly every unwind row says only "the caller's stack pointer is a
 * constant away from sp or fp", which fits one word and is cached by return address. */
#pragma once

#include "base/pair.h"
#include "base/peek.h"

enum cs_rule_kind {
    CS_RULE_FROM_SP = 1,
    CS_RULE_FROM_FP,
    CS_RULE_ROOT,
    CS_RULE_NO_TABLE,
    CS_RULE_SIGNAL,
    CS_RULE_FULL_ROW,
};

union cs_rule {
    struct {
        uint32_t cfa_offset : 28, kind : 4;
        int16_t fp_slot, ra_slot; /* in words from the CFA; an fp_slot of 0 leaves fp as it is */
    };
    uint64_t bits;
};

enum { CS_RULE_CACHE_SIZE = 1 << 14 };
extern struct cs_pair cs_rule_cache[CS_RULE_CACHE_SIZE];

union cs_rule cs_rule_missed(uintptr_t return_address);
void cs_rules_forget(void);

/* For what no rule describes. It never guesses. */
bool cs_step_without_rule(struct cs_caller *frame, enum cs_rule_kind kind);

CS_INLINE size_t cs_rule_index(uintptr_t return_address) {
    return return_address % CS_RULE_CACHE_SIZE;
}

CS_INLINE union cs_rule cs_rule_for(uintptr_t return_address) {
    union cs_rule rule;
    struct cs_pair *entry = &cs_rule_cache[cs_rule_index(return_address)];
    if (CS_LIKELY(cs_pair_get(entry, return_address, &rule.bits))) return rule;
    return cs_rule_missed(return_address);
}

CS_INLINE bool cs_rule_is_simple(union cs_rule rule) { return rule.kind <= CS_RULE_FROM_FP; }

CS_INLINE uintptr_t cs_rule_ra_address(union cs_rule rule, uintptr_t cfa) {
    return cfa + (uintptr_t)(CS_CALL_PUSHES ? -1 : rule.ra_slot) * CS_WORD;
}

CS_INLINE uintptr_t cs_rule_fp_address(union cs_rule rule, uintptr_t cfa) {
    return cfa + (uintptr_t)rule.fp_slot * CS_WORD;
}

CS_INLINE bool cs_apply_rule(struct cs_caller *frame, union cs_rule rule) {
    uintptr_t cfa = (rule.kind == CS_RULE_FROM_FP ? frame->fp : frame->sp) + rule.cfa_offset;
    if (CS_UNLIKELY(cfa <= frame->sp)) return false;
    if (rule.fp_slot) frame->fp = cs_peek(cs_rule_fp_address(rule, cfa));
    frame->pc = cs_peek(cs_rule_ra_address(rule, cfa));
    frame->sp = cfa;
    return frame->pc != 0;
}

/* Moves from a frame, whose pc is a return address, to its caller. */
CS_INLINE bool cs_step(struct cs_caller *frame) {
    union cs_rule rule = cs_rule_for(frame->pc);
    if (CS_LIKELY(cs_rule_is_simple(rule))) return cs_apply_rule(frame, rule);
    if (rule.kind == CS_RULE_ROOT) return false;
    struct cs_caller copy = *frame; /* so that the caller's frame can stay in registers */
    bool found = cs_step_without_rule(&copy, rule.kind);
    *frame = copy;
    return found;
}
