#include "os/lock.h"

#include "os/fork.h"
#include "os/os.h"

CS_THREAD_LOCAL uintptr_t cs_lock_token;

/* Tokens up to `inherited` were given out before this process was forked. Of their threads only the
 * one that forked is still there. */
static _Atomic uintptr_t last_token;
static uintptr_t inherited, survivor;

static _Atomic uint32_t delayed;

static bool was_left_behind(uintptr_t holder) { return holder <= inherited && holder != survivor; }

bool cs_lock_await(cs_lock *lock) {
    enum { SPINS = 2000, PAUSE_US = 20, LONG_PAUSE_MS = 1000 };
    if (!cs_lock_token) cs_lock_token = ++last_token;
    for (unsigned tries = 0;; tries++) {
        uintptr_t holder = atomic_load_explicit(lock, memory_order_relaxed);
        if (holder == cs_lock_token) return false;
        if ((!holder || was_left_behind(holder)) &&
            atomic_compare_exchange_weak(lock, &holder, cs_lock_token))
            return true;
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

static void disown_other_threads(void) {
    inherited = last_token;
    survivor = cs_lock_token;
    delayed = false;
}
CS_AFTER_FORK(disown_other_threads);
