/* Numbers that put the records of all threads in order.
 *
 * The CPU's clock does that, but takes as long to read as the rest of a record. And even in a
 * program with many threads, often only one is allocating. So a thread may claim the clock, and
 * then just adds one for each record. It counts more slowly than the clock ticks, so any later
 * reading by another thread is higher. That thread's record also ends the claim, which sends the
 * first back to the clock. No thread may then claim it for a while, so that busy threads seldom
 * write to the word that they all read. */
#pragma once

#include "arch.h"
#include "state/thread.h"

/* While the clock is claimed: twice the time of the claim, plus one. Otherwise: twice the time from
 * which it may be claimed. It is never 0, which is the `claim` of a new thread. */
extern struct cs_order_claim {
    _Alignas(64) _Atomic uint64_t word;
} cs_order_claim __attribute__((visibility("hidden")));

/* Each thread has one, which starts zeroed. */
struct cs_order {
    uint64_t time, claim;
};

CS_INLINE uint64_t cs_order_next(struct cs_order *order) {
    enum { PAUSE_TICKS = 1 << 17 };
    _Atomic uint64_t *shared = &cs_order_claim.word;
    if (CS_LIKELY(atomic_load_explicit(shared, memory_order_relaxed) == order->claim))
        return ++order->time;
    /* A sandbox may forbid the clock, and a single thread has no need of it. */
    uint64_t now = cs_several_threads ? cs_arch_ticks() : order->time + 1;
    uint64_t word = atomic_load_explicit(shared, memory_order_relaxed);
    bool is_claimed = word & 1;
    if (is_claimed || now * 2 >= word) {
        if (!is_claimed && atomic_compare_exchange_strong(shared, &word, now * 2 + 1))
            order->claim = now * 2 + 1;
        else
            atomic_store_explicit(shared, (now + PAUSE_TICKS) * 2, memory_order_relaxed);
    }
    return order->time = now;
}
