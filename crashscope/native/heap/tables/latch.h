/* A lock that knows its holder, so that a signal handler which allocates cannot wait for the very
 * hook that it interrupted. Whatever it protects is whole after every single store, so a forked
 * child simply opens it, and a crash dump reads without it. */
#pragma once

#include "base/base.h"

typedef _Atomic uintptr_t cs_latch;

extern CS_THREAD_LOCAL char cs_latch_holder;

bool cs_latch_await(cs_latch *latch);

/* False if the calling thread holds it already. */
CS_INLINE bool cs_latch_take(cs_latch *latch) {
    uintptr_t open = 0;
    return CS_LIKELY(atomic_compare_exchange_strong_explicit(
               latch, &open, (uintptr_t)&cs_latch_holder, memory_order_acquire,
               memory_order_relaxed)) ||
           cs_latch_await(latch);
}

CS_INLINE void cs_latch_open(cs_latch *latch) {
    atomic_store_explicit(latch, 0, memory_order_release);
}

/* While this is on, latches are held for long, and threads that wait for one sleep. */
void cs_latches_expect_delay(bool on);
