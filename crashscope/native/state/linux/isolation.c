/* Running the dump code so that neither the program's state nor a fault of our own can stop it. */
#include "state/isolation.h"
#include "arch.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "state/linux/own_signals.h"

static _Alignas(64) char dump_stack[256 << 10];

static struct isolation {
    void (*function)(void *);
    void *argument;
    void **escape; /* of the innermost attempt */
    enum cs_attempt outcome;
} isolation;

static CS_THREAD_LOCAL bool isolated;

/* A fatal signal that was sent to the dumping thread. */
static CS_THREAD_LOCAL struct {
    int number;
    pid_t sender;
} postponed;

bool cs_is_isolated(void) { return isolated; }

static void run_on_dump_stack(void *unused) {
    (void)unused;
    /* Seen from here the alternate stack looks free, so a signal would overwrite what is on it. */
    stack_t none = {.ss_flags = SS_DISABLE}, previous = none;
    CS_SYSCALL(sigaltstack, &none, &previous);
    isolated = true;
    cs_change_kernel_mask(SIG_UNBLOCK, CS_FAULT_SIGNALS);
    isolation.function(isolation.argument);
    cs_change_kernel_mask(SIG_BLOCK, UINT64_MAX);
    isolated = false;
    CS_SYSCALL(sigaltstack, &previous);
}

/* Fault signals still arrive, as other threads use them to look at this one. */
uint64_t cs_os_hold_signals(void) { return cs_change_kernel_mask(SIG_SETMASK, ~CS_FAULT_SIGNALS); }

void cs_os_release_signals(uint64_t held) {
    cs_change_kernel_mask(SIG_SETMASK, held);
    siginfo_t info = {.si_signo = postponed.number, .si_code = SI_QUEUE};
    info.si_pid = postponed.sender;
    postponed.number = 0;
    if (info.si_signo) cs_send_again(&info);
}

void cs_os_run_isolated(void (*function)(void *), void *argument) {
    isolation = (struct isolation){.function = function, .argument = argument};
    uint64_t mask = cs_change_kernel_mask(SIG_BLOCK, UINT64_MAX);
    cs_arch_call_on_stack(run_on_dump_stack, NULL, dump_stack + sizeof dump_stack);
    cs_change_kernel_mask(SIG_SETMASK, mask);
}

static CS_NOINLINE bool completes(void (*function)(void *), void *argument) {
    cs_escape escape;
    if (CS_MARK_ESCAPE(escape)) return false;
    isolation.escape = escape;
    function(argument);
    isolation.escape = NULL;
    return true;
}

enum cs_attempt cs_os_attempt(void (*function)(void *), void *argument, unsigned limit_ms) {
    void **outer = isolation.escape;
    int timer = limit_ms ? cs_timer_start(CLOCK_MONOTONIC, cs_os_thread_id(), cs_private_signal(),
                                          &isolation, limit_ms * 1000000LL)
                         : -1;
    bool completed = completes(function, argument);
    cs_timer_stop(timer);
    isolation.escape = outer;
    return completed ? CS_ATTEMPT_DONE : isolation.outcome;
}

bool cs_isolation_intercept(int number, const siginfo_t *info) {
    bool timed_out = info->si_code == SI_TIMER && info->si_value.sival_ptr == &isolation;
    if (!isolated) return timed_out;
    bool aborted = number == SIGABRT && info->si_code == SI_TKILL;
    if (cs_was_sent(info) && !timed_out && !aborted) {
        postponed.number = number;
        postponed.sender = info->si_pid;
        return true;
    }
    void **escape = isolation.escape;
    if (!escape) return timed_out;
    isolation.escape = NULL;
    isolation.outcome = timed_out ? CS_ATTEMPT_TIMED_OUT : CS_ATTEMPT_FAULTED;
    CS_ESCAPE(escape);
}
