/* A lock for short work outside the crash path. Its user resets it in a forked child. */
#pragma once

#include "os/os.h"

typedef atomic_bool cs_lock;

static inline void cs_lock_take(cs_lock *lock) {
    for (unsigned tries = 0; atomic_exchange_explicit(lock, true, memory_order_acquire); tries++) {
        if (tries <= 100) continue;
        if (cs_os_just_forked()) return;
        cs_os_sleep_us(20);
    }
}

static inline void cs_lock_release(cs_lock *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}
