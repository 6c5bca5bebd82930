/* Signals as the kernel has them, past the C library and our hooks. */
#pragma once

#include <signal.h>
#include <time.h>

#include "base/base.h"

#define CS_SIGNAL_BIT(number) (1ULL << ((number) - 1))

/* The kernel kills a thread that faults with its signal blocked, so these never are. */
#define CS_FAULT_SIGNALS                                                                           \
    (CS_SIGNAL_BIT(SIGSEGV) | CS_SIGNAL_BIT(SIGBUS) | CS_SIGNAL_BIT(SIGFPE) |                      \
     CS_SIGNAL_BIT(SIGILL) | CS_SIGNAL_BIT(SIGTRAP))
#define CS_FATAL_SIGNALS (CS_FAULT_SIGNALS | CS_SIGNAL_BIT(SIGABRT))

enum { CS_LAST_FATAL_SIGNAL = SIGSEGV };

CS_INLINE bool cs_is_fatal_signal(int number) { return CS_FATAL_SIGNALS & CS_SIGNAL_BIT(number); }

CS_INLINE bool cs_has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

CS_INLINE uint64_t cs_signal_bits(const sigset_t *set) {
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    return bits;
}

CS_INLINE void cs_set_signal_bits(sigset_t *set, uint64_t bits) { memcpy(set, &bits, sizeof bits); }

/* Sent by a process or a timer, rather than raised by an instruction. */
CS_INLINE bool cs_was_sent(const siginfo_t *info) { return info->si_code <= 0; }

/* As sigprocmask(), for this thread. Returns the mask as it was. */
uint64_t cs_change_kernel_mask(int how, uint64_t signals);

/* Queues the signal for this thread once more. False if the system refuses. */
bool cs_send_again(const siginfo_t *info);

/* A timer that signals one thread, with `mark` in si_value. Negative on failure. */
int cs_timer_start(clockid_t clock, uint32_t thread, int number, void *mark, int64_t nanoseconds);
void cs_timer_stop(int timer);
