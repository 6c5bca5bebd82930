#include "os/lock.h"

#include "os/os.h"

CS_THREAD_LOCAL char cs_lock_holder;

static _Atomic uint32_t delayed;

bool cs_lock_await(cs_lock *lock) {
    enum { SPINS = 2000, PAUSE_US = 20, LONG_PAUSE_MS = 1000 };
    uintptr_t me = (uintptr_t)&cs_lock_holder;
    for (unsigned tries = 0;; tries++) {
        uintptr_t holder = atomic_load_explicit(lock, memory_order_relaxed);
        if (holder == me) return false;
        if (!holder && atomic_compare_exchange_weak(lock, &holder, me)) return true;
        if (tries < SPINS) continue;
        if (cs_os_just_forked())
            cs_lock_release(lock);
        else if (delayed)
            cs_os_wait(&delayed, true, LONG_PAUSE_MS);
        else
            cs_os_sleep_us(PAUSE_US);
    }
}

void cs_locks_expect_delay(bool on) {
    delayed = on;
    if (!on) cs_os_wake(&delayed);
}
