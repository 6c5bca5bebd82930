/* The innermost few return addresses of a stack, as quickly as they can be read.
 *
 * Each step of a walk needs the result of the one before, and that wait is most of its cost. But
 * programs repeat themselves: a walk from the same place, after the same previous walk, nearly
 * always finds its return addresses in the same stack slots. So those slots are remembered as a
 * prediction and read all at once, and a checksum shows whether they hold the same addresses again.
 * Threads share the predictions with no lock, since a half-written one just fails that check. */
#pragma once

#include "target/memory.h"

enum { CS_SHORT_STACK = 8, CS_PREDICTION_BITS = 12 };

struct cs_prediction {
    uint64_t key, checksum;
    int16_t slots[CS_SHORT_STACK - 1]; /* in words from sp; a shorter stack repeats its last */
    uint16_t depth;
};

extern struct cs_prediction cs_predictions[1 << CS_PREDICTION_BITS]
    __attribute__((visibility("hidden")));

CS_INLINE struct cs_prediction *cs_prediction_for(uint64_t key) {
    return &cs_predictions[key * CS_HASH_FACTOR >> (64 - CS_PREDICTION_BITS)];
}

/* One instruction on x86-64. It is a weak sum, but for a false match two frames must change by
 * amounts that cancel, and the only harm is in the outer frames of one record. */
CS_INLINE uint64_t cs_add_to_checksum(uint64_t checksum, uintptr_t address) {
    return checksum * 8 + address;
}

/* With sp in the key, the slots were on this very stack, so reading them will not fault. `history`
 * belongs to the calling thread, and holds the checksum of its previous stack. */
CS_INLINE uint64_t cs_prediction_key(const struct cs_caller *caller, uint64_t history) {
    return (history << 1 | history >> 63) ^ caller->pc ^ (uint64_t)caller->sp << 24;
}

/* Fills in CS_SHORT_STACK frames, and returns how many are real; or 0 if the prediction fails. */
CS_INLINE size_t cs_try_prediction(const volatile struct cs_prediction *prediction, uint64_t key,
                                   const struct cs_caller *caller, uintptr_t *frames,
                                   uint64_t *history) {
    uintptr_t pc = caller->pc, sp = caller->sp;
    if (CS_UNLIKELY(prediction->key != key)) return 0;
    uint64_t checksum = frames[0] = pc;
#pragma GCC unroll 16
    for (size_t i = 1; i < CS_SHORT_STACK; i++) {
        uintptr_t slot = (uintptr_t)prediction->slots[i - 1];
        uintptr_t address = cs_arch_return_address(cs_peek_or(sp + slot * CS_WORD, slot));
        checksum = cs_add_to_checksum(checksum, frames[i] = address);
        __asm__("" : "+r"(checksum)); /* or the compiler keeps every address until the end */
    }
    if (CS_UNLIKELY(checksum != prediction->checksum)) return 0;
    *history = checksum;
    return prediction->depth;
}

/* Tries the likeliest prediction, and returns as cs_try_prediction() does. */
CS_INLINE size_t cs_predict_short_stack(const struct cs_caller *caller, uintptr_t *frames,
                                        uint64_t *history) {
    uint64_t key = cs_prediction_key(caller, *history);
    return cs_try_prediction(cs_prediction_for(key), key, caller, frames, history);
}

/* For when that has failed. It never gives 0, and leaves a prediction for the next time. */
size_t cs_walk_short_stack(const struct cs_caller *caller, uintptr_t *frames, uint64_t *history);
