/* Keeping fault signals unblocked, while the program is told the mask that it asked for. */
#include "entry/linux/signals/deliveries.h"
#include "entry/linux/signals/signals.h"
#include "os/linux/kernel.h"

uint64_t cs_never_blocked = CS_FAULT_SIGNALS;

/* A mask also changes where no hook sees it: by siglongjmp(), by a handler's return, and by Go's
 * raw system calls. The signals that were really blocked along with the faults give that away. */
static CS_THREAD_LOCAL uint64_t blocked_along_with_faults;

static uint64_t real_mask(void) { return cs_change_kernel_mask(SIG_BLOCK, 0); }

void cs_mask_review(uint64_t real) {
    if (blocked_along_with_faults & ~real) cs_blocked_faults = blocked_along_with_faults = 0;
}

uint64_t cs_faults_blocked_now(void) {
    if (cs_blocked_faults && cs_signals_are_ours()) cs_mask_review(real_mask());
    return cs_blocked_faults;
}

void cs_mask_take(uint64_t inherited) {
    uint64_t real = real_mask();
    cs_mask_review(real);
    cs_blocked_faults |= inherited | (real & cs_never_blocked);
    blocked_along_with_faults = cs_blocked_faults ? real & ~cs_never_blocked : 0;
    if (cs_blocked_faults) cs_change_kernel_mask(SIG_UNBLOCK, cs_never_blocked);
}

void cs_mask_give_back(void) {
    cs_mask_review(real_mask());
    cs_change_kernel_mask(SIG_BLOCK, cs_blocked_faults);
    cs_blocked_faults = blocked_along_with_faults = 0;
}

static int change_mask(int (*real)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set,
                       sigset_t *old) {
    uint64_t before = cs_faults_blocked_now(),
             kept = before ? blocked_along_with_faults : ~cs_never_blocked;
    uint64_t faults = set ? cs_signal_bits(set) & cs_never_blocked : 0;
    sigset_t allowed;
    /* The JVM's error handler unblocks its own signal, and goes on to fault on purpose. */
    if (set && how != SIG_BLOCK) cs_deliveries_unblock(how == SIG_UNBLOCK ? faults : ~faults);
    bool steps_in = set && (faults || before) && cs_signals_are_ours();
    if (steps_in) {
        /* First, since unblocking delivers what was held back at once. */
        blocked_along_with_faults = 0;
        if (how == SIG_BLOCK) cs_blocked_faults |= faults;
        if (how == SIG_UNBLOCK) cs_blocked_faults &= ~faults;
        if (how == SIG_SETMASK) cs_blocked_faults = faults;
        allowed = *set;
        if (how != SIG_UNBLOCK) cs_set_signal_bits(&allowed, cs_signal_bits(set) & ~faults);
        set = &allowed;
    }
    int result = real(how, set, old);
    if (steps_in && cs_blocked_faults) blocked_along_with_faults = kept & real_mask();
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
    uint64_t before = cs_faults_blocked_now(), kept = blocked_along_with_faults;
    sigset_t allowed = *set;
    blocked_along_with_faults = 0;
    cs_blocked_faults = cs_signal_bits(set) & cs_never_blocked;
    cs_set_signal_bits(&allowed, cs_signal_bits(set) & ~cs_never_blocked);
    int result = CS_REAL(sigsuspend)(&allowed);
    cs_blocked_faults = before;
    blocked_along_with_faults = kept;
    return result;
}
