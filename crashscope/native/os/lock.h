/* A lock that knows its holder, so that a signal handler which allocates cannot wait for the very
 * hook that it interrupted. Whatever it protects is whole after every single store, so a forked
 * child simply opens it, and a crash dump reads without it. */
#pragma once

#include "base/base.h"

typedef _Atomic uintptr_t cs_lock;

extern CS_THREAD_LOCAL char cs_lock_holder;

bool cs_lock_await(cs_lock *lock);

/* False if the calling thread holds it already. */
CS_INLINE bool cs_lock_take(cs_lock *lock) {
    uintptr_t open = 0;
    return CS_LIKELY(atomic_compare_exchange_strong_explicit(
               lock, &open, (uintptr_t)&cs_lock_holder, memory_order_acquire,
               memory_order_relaxed)) ||
           cs_lock_await(lock);
}

CS_INLINE void cs_lock_release(cs_lock *lock) {
    atomic_store_explicit(lock, 0, memory_order_release);
}

/* While this is on, locks are held for long, and threads that wait for one sleep. */
void cs_locks_expect_delay(bool on);
