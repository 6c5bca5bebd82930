/* The library's lock, for short work outside the crash path.
 *
 * It knows its holder. So a signal handler that allocates is refused, rather than left to wait for
 * the very hook that it interrupted; and in a forked child, a lock of a thread that was left behind
 * counts as free. Whatever a lock protects must therefore be whole after every single store, or be
 * reset by CS_AFTER_FORK(). A crash dump reads without any of these locks.
 *
 * The order in which locks are taken, from the outermost. This is the only place that states it:
 *   1. installation, then the heap level (entry/)
 *   2. Python's shutdown (heap/track/); then in monitor/ the heap monitor's session or its search,
 *      the memory watch and the snapshot
 *   3. the dump lock (state/dump_lock.h)
 *   4. the measuring of mapped memory (heap/)
 *   5. the sampler; or the tracked mappings, then the block table's stripes in rising order
 *   6. any one of the others, under which nothing further is taken: the pools of block tables and
 *      of guard pages, the quarantine, the stack tree, the Python locations, the known modules, the
 *      linked allocators, the list of threads and the deadlines.
 *
 * A signal handler that takes the dump lock breaks this order if it has interrupted a hook. So the
 * holder of the dump lock is refused any lock whose holder is waiting for it. */
#pragma once

#include "base/base.h"

typedef _Atomic uintptr_t cs_lock;

/* Stands for the calling thread, and for no other before or after it. 0 until its first lock. */
extern CS_THREAD_LOCAL uintptr_t cs_lock_token;

bool cs_lock_await(cs_lock *lock);

/* False if the calling thread holds it already, or is refused it as described above. */
CS_INLINE bool cs_lock_take(cs_lock *lock) {
    uintptr_t unheld = 0, token = cs_lock_token;
    return CS_LIKELY(token && atomic_compare_exchange_strong_explicit(lock, &unheld, token,
                                                                      memory_order_acquire,
                                                                      memory_order_relaxed)) ||
           cs_lock_await(lock);
}

CS_INLINE void cs_lock_release(cs_lock *lock) {
    atomic_store_explicit(lock, 0, memory_order_release);
}

/* For the dump lock: says who holds it, and sleeps as one that waits for it. */
void cs_locks_note_dumper(bool is_this_thread);
void cs_locks_wait_for_dumper(unsigned microseconds);

/* While this is on, locks are held for long, and threads that wait for one sleep. */
void cs_locks_expect_delay(bool on);
