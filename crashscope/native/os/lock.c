#include "os/lock.h"

#include "base/pair.h"
#include "os/fork.h"
#include "os/os.h"

CS_THREAD_LOCAL uintptr_t cs_lock_token;

/* Tokens up to `inherited` were given out before this process was forked. Of their threads only the
 * one that forked is still there. */
static _Atomic uintptr_t last_token;
static uintptr_t inherited, survivor;

static _Atomic uint32_t delayed;

static bool was_left_behind(uintptr_t holder) { return holder <= inherited && holder != survivor; }

/* By token, the lock that each sleeping thread waits for. `dumper` stands for the dump lock. */
static struct cs_pair waits[64];
static cs_lock dumper;

static uintptr_t own_token(void) {
    if (!cs_lock_token) cs_lock_token = ++last_token;
    return cs_lock_token;
}

static void note_wait(cs_lock *lock) {
    cs_pair_set(&waits[own_token() % CS_COUNT(waits)], own_token(), (uintptr_t)lock);
}

/* Whether that thread waits for a lock of this one, directly or through others. */
static bool waits_for_this_thread(uintptr_t holder) {
    enum { LONGEST_CHAIN = 8 };
    uint64_t lock;
    for (int step = 0; step < LONGEST_CHAIN && holder != cs_lock_token; step++) {
        if (!cs_pair_get(&waits[holder % CS_COUNT(waits)], holder, &lock) || !lock) return false;
        holder = *(cs_lock *)(uintptr_t)lock;
    }
    return holder == cs_lock_token;
}

void cs_locks_note_dumper(bool is_this_thread) { dumper = is_this_thread ? own_token() : 0; }

void cs_locks_wait_for_dumper(unsigned microseconds) {
    note_wait(&dumper);
    cs_os_sleep_us(microseconds);
    note_wait(NULL);
}

bool cs_lock_await(cs_lock *lock) {
    enum { SPINS = 2000, PAUSE_US = 20, LONG_PAUSE_MS = 1000 };
    own_token();
    for (unsigned tries = 0;; tries++) {
        uintptr_t holder = atomic_load_explicit(lock, memory_order_relaxed);
        if (holder == cs_lock_token) return false;
        if ((!holder || was_left_behind(holder)) &&
            atomic_compare_exchange_weak(lock, &holder, cs_lock_token))
            return true;
        if (tries < SPINS) continue;
        if (dumper == cs_lock_token && waits_for_this_thread(holder)) return false;
        note_wait(lock);
        if (cs_os_just_forked())
            cs_lock_release(lock);
        else if (delayed)
            cs_os_wait(&delayed, true, LONG_PAUSE_MS);
        else
            cs_os_sleep_us(PAUSE_US);
        note_wait(NULL);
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
    dumper = 0;
}
CS_AFTER_FORK(disown_other_threads);
