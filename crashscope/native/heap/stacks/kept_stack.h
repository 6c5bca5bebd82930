/* A thread's last native stack, which makes the next one cheap to find.
 *
 * A walk goes only until it meets a frame of that stack. It checks the rest by reading each return
 * address where it last was, and unlike the steps of a walk those reads do not wait for each other.
 * Each frame has a hash, so that only the new frames need hashing. */
#pragma once

#include "unwind/rules.h"

enum {
    CS_DEEPEST_STACK = 1024,
    /* How many frames are kept of a deeper one. Without its root it shares no nodes with other
     * stacks, so each frame that is kept costs memory. */
    CS_KEPT_OF_DEEPER = 64,
    CS_STACK_PADDING = 8, /* frames past the end, so that a group can be read without a bound */
};

struct cs_kept_frame {
    uintptr_t pc, slot; /* the slot is where the pc was read */
    uintptr_t sp;
    uint64_t hash; /* of this frame and all outside it */
};

struct cs_kept_stack {
    uintptr_t limit;           /* as last given to cs_kept_stack_update() */
    struct cs_kept_frame *top; /* the innermost frame; the outermost is just before the end */
    struct cs_kept_frame frames[CS_DEEPEST_STACK + CS_STACK_PADDING];
    struct cs_kept_frame fresh[CS_DEEPEST_STACK]; /* those of a walk, until it has met the rest */
};

CS_INLINE struct cs_kept_frame *cs_kept_stack_end(struct cs_kept_stack *stack) {
    return &stack->frames[CS_DEEPEST_STACK];
}

/* Makes it empty. The padding always compares as unchanged, and no frame lies above it. */
static inline void cs_kept_stack_reset(struct cs_kept_stack *stack) {
    static const uintptr_t zero = 0;
    stack->top = cs_kept_stack_end(stack);
    stack->top->sp = UINTPTR_MAX;
    for (size_t i = 0; i < CS_STACK_PADDING; i++) stack->top[i].slot = (uintptr_t)&zero;
}

/* Compares the kept stack, from `at` outwards, with the real one. Returns the first frame in which
 * they differ, or the end. */
CS_INLINE const struct cs_kept_frame *cs_first_changed_frame(const struct cs_kept_frame *at,
                                                             const struct cs_kept_frame *end) {
    for (; at < end; at += CS_STACK_PADDING) {
#pragma GCC unroll 8
        for (size_t i = 0; i < CS_STACK_PADDING; i++) {
            uintptr_t slot = at[i].slot;
            if (CS_UNLIKELY(cs_arch_return_address(cs_peek_or(slot, slot)) != at[i].pc))
                return at + i;
        }
    }
    return end;
}

/* Brings the kept stack up to date, and returns its hash. It leaves out the frames whose stack
 * pointer is above `limit`. */
CS_INLINE uint64_t cs_kept_stack_update(struct cs_kept_stack *stack, const struct cs_caller *caller,
                                        uintptr_t limit) {
    struct cs_caller frame = *caller;
    struct cs_kept_frame *end = cs_kept_stack_end(stack), *fresh = stack->fresh;
    if (CS_UNLIKELY(limit != stack->limit)) {
        stack->limit = limit;
        stack->top = end;
    }
    struct cs_kept_frame *kept = stack->top;
    const struct cs_kept_frame *changed = kept; /* a walk cannot join the stack below this */
    uintptr_t slot = cs_rule_ra_address((union cs_rule){.bits = 0}, frame.sp);
    for (;;) {
        while (kept->sp < frame.sp) kept++;
        if (kept->sp == frame.sp && kept->pc == frame.pc && kept >= changed &&
            (changed = cs_first_changed_frame(kept + 1, end)) >= end &&
            CS_LIKELY(fresh - stack->fresh <= kept - stack->frames))
            break;
        fresh->pc = frame.pc;
        fresh->slot = slot;
        fresh->sp = frame.sp;
        if (CS_UNLIKELY(++fresh == stack->fresh + CS_DEEPEST_STACK)) {
            fresh = stack->fresh + CS_KEPT_OF_DEEPER;
            fresh[-1].slot = (uintptr_t)&stack->top; /* so that no later walk accepts it */
        } else if (CS_LIKELY(cs_step_to_slot(&frame, &slot) && frame.sp <= limit)) {
            continue;
        }
        kept = end;
        break;
    }
    uint64_t hash = kept->hash;
    while (fresh != stack->fresh) {
        fresh--;
        hash = cs_hash_mix_quickly(hash, fresh->pc);
        *--kept = (struct cs_kept_frame){fresh->pc, fresh->slot, fresh->sp, hash};
    }
    stack->top = kept;
    return hash;
}
