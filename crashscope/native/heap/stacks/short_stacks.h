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

/* The slow way, by rules. It leaves a prediction for the next time. */
size_t cs_walk_short_stack(const struct cs_caller *caller, uintptr_t *frames, uint64_t key,
                           uint64_t *history);

CS_INLINE struct cs_prediction *cs_prediction_for(uint64_t key) {
    return &cs_predictions[key * 0x9e3779b97f4a7c15U >> (64 - CS_PREDICTION_BITS)];
}

CS_INLINE uint64_t cs_add_to_checksum(uint64_t checksum, uintptr_t address) {
    return (checksum << 9 | checksum >> 55) + address;
}

/* Fills in up to CS_SHORT_STACK frames, and returns how many are real. `history` belongs to the
 * calling thread, and holds the checksum of its previous stack. */
CS_INLINE size_t cs_short_stack(const struct cs_caller *caller, uintptr_t *frames,
                                uint64_t *history) {
    uintptr_t pc = caller->pc, sp = caller->sp;
    /* With sp in the key, the slots were on this very stack, so reading them will not fault. */
    uint64_t key = cs_add_to_checksum(*history, pc) ^ (uint64_t)sp << 16, checksum = pc;
    const volatile struct cs_prediction *prediction = cs_prediction_for(key);
    if (CS_LIKELY(prediction->key == key)) {
        frames[0] = pc;
#pragma GCC unroll 16
        for (size_t i = 1; i < CS_SHORT_STACK; i++) {
            uintptr_t address =
                cs_peek_return_address(sp + (uintptr_t)prediction->slots[i - 1] * CS_WORD);
            frames[i] = address;
            checksum = cs_add_to_checksum(checksum, address);
        }
        if (CS_LIKELY(checksum == prediction->checksum)) {
            *history = checksum;
            return prediction->depth;
        }
    }
    return cs_walk_short_stack(caller, frames, key, history);
}
