/* The quick way up a stack, for hooks.
 *
 * Nearly every row of an unwind table says only that the caller's stack pointer is a constant away
 * from sp or fp, and where fp is saved. That much fits 30 bits, and is called a rule. Rules are
 * cached by return address, so a step costs one look in the cache and two loads from the stack. A
 * walk by rules follows only pc, sp and fp, and never searches the stack. */
#pragma once

#include "target/memory.h"

enum cs_rule_kind {
    CS_RULE_FROM_SP,   /* the CFA is a constant above sp */
    CS_RULE_FROM_FP,   /* or above fp */
    CS_RULE_ROOT,      /* the function has no caller */
    CS_RULE_REALIGNED, /* the CFA is stored `slot` words below fp, as in every main() on i386 */
    CS_RULE_NO_TABLE,  /* nothing is known, so the frame pointer is tried */
    CS_RULE_SIGNAL,    /* a signal handler returns here */
    CS_RULE_FULL_ROW,  /* the row does not fit a rule, and is read again each time */
};

enum { CS_RULE_BITS = 30, CS_RULE_KIND_BITS = 3, CS_RULE_INDEX_BITS = 14 };

/* Where a call pushes its return address, fp is saved near the top of the frame, so `slot` needs
 * few bits. On other CPUs the return address is saved in the word above fp, and the two may be at
 * the very bottom of the frame. */
enum {
    CS_RULE_CFA_BITS = CS_CALL_PUSHES ? 16 : 13,
    CS_RULE_SLOT_BITS = CS_RULE_BITS - CS_RULE_CFA_BITS - CS_RULE_KIND_BITS - 2,
};

union cs_rule {
    struct {
        uint32_t cfa_words : CS_RULE_CFA_BITS; /* from sp or fp to the CFA, the caller's sp */
        uint32_t slot : CS_RULE_SLOT_BITS;     /* words from fp's place up to the CFA */
        uint32_t saves_fp : 1;
        uint32_t derived : 1; /* from the code, for want of a table */
        uint32_t kind : CS_RULE_KIND_BITS;
    };
    uint32_t bits;
};

/* Each entry is one word, so threads need no lock. It is the rule XORed with the address, shifted
 * up so that the address's low bits, which the index implies, are all that overlap the rule. XORing
 * the address in again therefore leaves a bare rule on a hit, and higher bits on a miss. */
extern _Atomic uint64_t cs_rule_cache[1 << CS_RULE_INDEX_BITS]
    __attribute__((visibility("hidden")));

/* Works out the rule that the cache lacks, and stores it there. */
union cs_rule cs_rule_missed(uintptr_t return_address);

/* Drops the rules for code that has been unloaded. */
void cs_rules_forget(uintptr_t start, uintptr_t end);

/* Like cs_rule_missed(), but false if working out rules has lately taken too much of the time. */
bool cs_rule_if_affordable(uintptr_t return_address, union cs_rule *rule);

/* Steps by a rule of any kind but the first three. False if there is no caller to be found. */
bool cs_step_without_rule(struct cs_caller *frame, union cs_rule rule);

CS_INLINE _Atomic uint64_t *cs_rule_entry(uintptr_t return_address) {
    return &cs_rule_cache[return_address % CS_COUNT(cs_rule_cache)];
}

CS_INLINE uint64_t cs_rule_mix(uint64_t value, uintptr_t return_address) {
    return value ^ (uint64_t)return_address << (CS_RULE_BITS - CS_RULE_INDEX_BITS);
}

CS_INLINE uint64_t cs_rule_probe(uintptr_t return_address) {
    uint64_t entry = atomic_load_explicit(cs_rule_entry(return_address), memory_order_relaxed);
    return cs_rule_mix(entry, return_address);
}

CS_INLINE union cs_rule cs_rule_for(uintptr_t return_address) {
    uint64_t probe = cs_rule_probe(return_address);
    if (CS_UNLIKELY(probe >> CS_RULE_BITS)) return cs_rule_missed(return_address);
    return (union cs_rule){.bits = (uint32_t)probe};
}

CS_INLINE bool cs_rule_is_simple(union cs_rule rule) { return rule.kind <= CS_RULE_FROM_FP; }

CS_INLINE uintptr_t cs_rule_fp_address(union cs_rule rule, uintptr_t cfa) {
    return cfa - rule.slot * CS_WORD;
}

CS_INLINE uintptr_t cs_rule_ra_address(union cs_rule rule, uintptr_t cfa) {
    return CS_CALL_PUSHES ? cfa - CS_WORD : cs_rule_fp_address(rule, cfa) + CS_WORD;
}

CS_INLINE uintptr_t cs_rule_cfa(union cs_rule rule, const struct cs_caller *frame) {
    return (rule.kind == CS_RULE_FROM_FP ? frame->fp : frame->sp) + rule.cfa_words * CS_WORD;
}

CS_INLINE bool cs_move_to_cfa(struct cs_caller *frame, union cs_rule rule, uintptr_t cfa) {
    if (CS_UNLIKELY(cfa <= frame->sp)) return false;
    if (CS_CALL_PUSHES ? rule.slot : rule.saves_fp) /* the same, but quicker */
        frame->fp = cs_peek(cs_rule_fp_address(rule, cfa));
    frame->pc = cs_peek_return_address(cs_rule_ra_address(rule, cfa));
    frame->sp = cfa;
    return frame->pc != 0;
}

CS_INLINE bool cs_apply_rule(struct cs_caller *frame, union cs_rule rule) {
    return cs_move_to_cfa(frame, rule, cs_rule_cfa(rule, frame));
}

CS_INLINE bool cs_step_by(struct cs_caller *frame, union cs_rule rule) {
    if (CS_LIKELY(cs_rule_is_simple(rule))) return cs_apply_rule(frame, rule);
    if (rule.kind == CS_RULE_ROOT) return false;
    struct cs_caller copy = *frame; /* so that the caller's frame can stay in registers */
    bool found = cs_step_without_rule(&copy, rule);
    *frame = copy;
    return found;
}

/* Moves from a frame, whose pc is a return address, to its caller. `*slot` is where the caller's pc
 * was read. One comparison finds the usual case, a cached rule of the first kind. */
CS_INLINE bool cs_step_to_slot(struct cs_caller *frame, uintptr_t *slot) {
    uint64_t probe = cs_rule_probe(frame->pc);
    union cs_rule rule = {.bits = (uint32_t)probe};
    bool found;
    if (CS_LIKELY(probe < 1U << (CS_RULE_BITS - CS_RULE_KIND_BITS))) {
        found = cs_move_to_cfa(frame, rule, frame->sp + rule.cfa_words * CS_WORD);
    } else {
        if (CS_UNLIKELY(probe >> CS_RULE_BITS)) rule = cs_rule_missed(frame->pc);
        found = cs_step_by(frame, rule);
    }
    *slot = cs_rule_ra_address(rule, frame->sp);
    return found;
}

CS_INLINE bool cs_step(struct cs_caller *frame) { return cs_step_to_slot(frame, &(uintptr_t){0}); }
