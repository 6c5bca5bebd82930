/* Keeping fault signals unblocked, while the program is told the mask that it asked for. */
#include "os/linux/kernel.h"
#include "os/linux/signals.h"

CS_THREAD_LOCAL uint64_t cs_blocked_faults, cs_blocked_by_handlers;

uint64_t cs_change_real_mask(int how, uint64_t signals) {
    uint64_t old = 0;
    CS_SYSCALL(rt_sigprocmask, how, &signals, &old, sizeof old);
    return old;
}

void cs_mask_take(uint64_t inherited) {
    cs_blocked_faults |= inherited | (cs_change_real_mask(SIG_BLOCK, 0) & CS_FAULT_SIGNALS);
    if (cs_blocked_faults) cs_change_real_mask(SIG_UNBLOCK, CS_FAULT_SIGNALS);
}

void cs_mask_give_back(void) {
    cs_change_real_mask(SIG_BLOCK, cs_blocked_faults);
    cs_blocked_faults = 0;
}

static int change_mask(int (*real)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set,
                       sigset_t *old) {
    uint64_t before = cs_blocked_faults, faults = set ? cs_signal_bits(set) & CS_FAULT_SIGNALS : 0;
    sigset_t allowed;
    /* The JVM's error handler unblocks its own signal, and goes on to fault on purpose. */
    if (set && how != SIG_BLOCK) cs_blocked_by_handlers &= how == SIG_UNBLOCK ? ~faults : faults;
    if (set && (faults || before) && cs_signals_are_ours()) {
        /* First, since unblocking delivers what was held back at once. */
        if (how == SIG_BLOCK) cs_blocked_faults |= faults;
        if (how == SIG_UNBLOCK) cs_blocked_faults &= ~faults;
        if (how == SIG_SETMASK) cs_blocked_faults = faults;
        allowed = *set;
        if (how != SIG_UNBLOCK) cs_set_signal_bits(&allowed, cs_signal_bits(set) & ~faults);
        set = &allowed;
    }
    int result = real(how, set, old);
    if (result == 0 && old) cs_set_signal_bits(old, cs_signal_bits(old) | before);
    return result;
}

CS_HOOK(CS_HOOKS_PROCESS, int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old) {
    return change_mask(CS_REAL(pthread_sigmask), how, set, old);
}

CS_HOOK(CS_HOOKS_PROCESS, int, sigprocmask, int how, const sigset_t *set, sigset_t *old) {
    return change_mask(CS_REAL(sigprocmask), how, set, old);
}

/* Handlers run under this mask, and may fault too. */
CS_HOOK(CS_HOOKS_PROCESS, int, sigsuspend, const sigset_t *set) {
    if (!cs_signals_are_ours()) return CS_REAL(sigsuspend)(set);
    uint64_t before = cs_blocked_faults;
    sigset_t allowed = *set;
    cs_blocked_faults = cs_signal_bits(set) & CS_FAULT_SIGNALS;
    cs_set_signal_bits(&allowed, cs_signal_bits(set) & ~CS_FAULT_SIGNALS);
    int result = CS_REAL(sigsuspend)(&allowed);
    cs_blocked_faults = before;
    return result;
}
