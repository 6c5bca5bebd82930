#include "heap/stacks/short_stacks.h"

#include "unwind/rules.h"

_Alignas(64) struct cs_prediction cs_predictions[1 << CS_PREDICTION_BITS];

/* A prediction that is replaced moves to the other entry of its cache line. So two busy keys may
 * share an index, and one key may lead to either of two stacks. */
static struct cs_prediction *second_choice(uint64_t key) {
    return &cs_predictions[(cs_prediction_for(key) - cs_predictions) ^ 1];
}

size_t cs_walk_short_stack(const struct cs_caller *caller, uintptr_t *frames, uint64_t *history) {
    uint64_t key = cs_prediction_key(caller, *history);
    size_t depth = cs_try_prediction(second_choice(key), key, caller, frames, history);
    if (depth) return depth;
    struct cs_caller frame = *caller;
    struct cs_prediction found = {.key = key, .checksum = frame.pc, .depth = 1};
    uintptr_t slot = frame.sp, address = frames[0] = frame.pc;
    bool walking = true, repeatable = true;
#pragma GCC unroll 16
    for (size_t i = 1; i < CS_SHORT_STACK; i++) {
        uint64_t probe = cs_rule_probe(address);
        union cs_rule rule = {.bits = (uint32_t)probe};
        if (CS_UNLIKELY(probe >> CS_RULE_BITS)) {
            union cs_rule made; /* apart from `rule`, so that that can stay in a register */
            if (!cs_rule_if_affordable(address, &made)) return found.depth;
            rule = made;
        }
        walking = walking && cs_step_by(&frame, rule);
        if (CS_LIKELY(walking)) {
            slot = cs_rule_ra_address(rule, frame.sp);
            address = frames[found.depth++] = frame.pc;
            repeatable &= rule.kind <= CS_RULE_NO_TABLE;
        }
        found.slots[i - 1] = (int16_t)((slot - caller->sp) / CS_WORD);
        found.checksum = cs_add_to_checksum(found.checksum, address);
    }
    if (repeatable && found.depth > 1 && slot - caller->sp < INT16_MAX * CS_WORD) {
        if (cs_prediction_for(key)->key) *second_choice(key) = *cs_prediction_for(key);
        *cs_prediction_for(key) = found;
    }
    *history = found.checksum;
    return found.depth;
}
