#include "entry/linux/signals/death.h"

#include "capture/dump.h"
#include "cpython/interpreter.h"
#include "entry/levels.h"
#include "entry/linux/signals/deliveries.h"
#include "entry/linux/signals/fatal_signals.h"
#include "entry/linux/signals/signals.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/thread.h"
#include "target/linux/thread_requests.h"
#include "target/linux/thread_status.h"
#include "target/modules.h"

uintptr_t cs_caller_of_abort(const siginfo_t *info, const ucontext_t *context) {
    if (info->si_signo != SIGABRT || info->si_code != SI_TKILL) return 0;
    return cs_find_caller_of_abort(cs_walk_from_context(context));
}

/* As a supervisor sends to a process that it takes for stuck. */
static bool is_abort_from_outside(const siginfo_t *info) {
    return info->si_signo == SIGABRT && info->si_code == SI_USER &&
           (uint32_t)info->si_pid != cs_os_process_id();
}

struct death {
    const siginfo_t *info; /* NULL if a handler of the program is ending the process */
    const ucontext_t *context;
    struct cs_walk walk;
    uintptr_t handler;
    bool before_handler;
};

/* A signal from this very process is the thread's own doing, unless it found the thread blocked. */
static void describe_sent_signal(struct cs_fault *fault, const ucontext_t *context) {
    struct cs_interrupted interrupted = {.registers = fault->registers, .syscall = -1};
    cs_context_syscall(context, &interrupted);
    cs_view_interrupted(&interrupted, &fault->thread);
    fault->is_unprovoked = fault->sender != cs_os_process_id() || fault->thread.syscall;
}

static void describe_death(struct cs_fault *fault, void *argument) {
    const struct death *death = argument;
    const siginfo_t *info = death->info;
    const ucontext_t *context = death->context;
    struct cs_deliveries earlier = cs_find_deliveries(death->walk);
    /* A fault in the program's handler is a crash of its own, whose stack shows the first too. */
    if (earlier.first && (!info || cs_was_sent(info) || earlier.through_python)) {
        context = earlier.first;
        info = cs_context_info(context);
        if (is_abort_from_outside(info)) return; /* it was dumped as it arrived */
    } else if (earlier.first) {
        fault->earlier_signal = cs_fatal_signal_name(cs_context_info(earlier.first)->si_signo);
    }
    if (!info) return;
    cs_name_signal(fault, info->si_signo);
    fault->code = info->si_code;
    fault->sent = cs_was_sent(info);
    fault->aborted = info->si_signo == SIGABRT;
    if (fault->sent && info->si_code != SI_TIMER) fault->sender = (uint32_t)info->si_pid;
    if (!fault->sent) fault->address = (uintptr_t)info->si_addr;
    if (!fault->sent && (fault->number == SIGSEGV || fault->number == SIGBUS))
        fault->access = cs_context_access(context);
    cs_context_read(context, &fault->registers);
    fault->registers.pc -= cs_context_trap_length(fault->number, fault->code);
    if (fault->sent) describe_sent_signal(fault, context);
    fault->may_survive = death->before_handler;
    /* By faulthandler or Py_FatalError(); a handler that is yet to run may show it too. */
    fault->traceback_shown = death->before_handler || earlier.through_python ||
                             cs_python_contains(death->handler) ||
                             cs_python_contains(cs_caller_of_abort(info, context));
}

/* An emulator would take the copy of a fault for a fault of its own. */
static bool send_fatal_copy(const siginfo_t *info) {
    if (cs_was_sent(info) || !cs_is_emulated()) return cs_send_again(info);
    return CS_SYSCALL(tgkill, cs_os_process_id(), cs_os_thread_id(), info->si_signo) == 0;
}

/* With the status that a shell shows for a death by this signal. */
static void exit_as_if_by(int number) {
    enum { SHELL_SIGNAL_STATUS = 128 };
    CS_SYSCALL(exit_group, SHELL_SIGNAL_STATUS + number);
}

/* The signal arrives again as the handler returns, so a core file shows the fault and not us. */
void cs_die(const siginfo_t *info, ucontext_t *context, uintptr_t handler) {
    int number = info->si_signo;
    struct death death = {info, context, cs_walk_from_context(context), handler, false};
    cs_dump_crash(describe_death, &death);
    cs_heap_before_death();
    cs_change_kernel_mask(SIG_BLOCK, UINT64_MAX);
    cs_set_signal_bits(&context->uc_sigmask, ~CS_SIGNAL_BIT(number));
    /* A sandbox may refuse either call. Process 1 ignores the copy, and abort() knows that. */
    bool is_sent = cs_restore_default_action(number) && send_fatal_copy(info);
    if (cs_was_sent(info) && !is_sent) exit_as_if_by(number);
    if (cs_was_sent(info) || (is_sent && cs_os_process_id() != 1)) return;
    /* An instruction that faults while its signal is blocked kills any process. */
    cs_set_signal_bits(&context->uc_sigmask, UINT64_MAX);
    *cs_context_pc(context) -= cs_context_trap_length(number, info->si_code);
}

void cs_on_exit(int status, struct cs_caller caller) {
    struct death death = {.walk = cs_walk_from_caller(caller)};
    /* A handler that exits with 0 has dealt with the signal. */
    if (status != 0 && cs_signals_are_ours() && cs_find_deliveries(death.walk).first)
        cs_dump_last_words(describe_death, &death);
    cs_dump_await_end();
}

void cs_dump_if_told_to_abort(const siginfo_t *info, const ucontext_t *context) {
    if (!is_abort_from_outside(info) || !cs_signals_are_ours() || cs_dump_lock_is_mine()) return;
    struct death death = {info, context, cs_walk_from_context(context), .before_handler = true};
    cs_dump_last_words(describe_death, &death);
}

/* The tracker's tables cannot be scanned from the middle of a hook, so the signal is put off a
 * little. The limit is for an activity that an exception or a longjmp() has left set. */
static bool put_off_while_in_hook(int number, ucontext_t *context) {
    enum { MOST_TRIES = 1000, NANOSECONDS_A_TRY = 50000 };
    static CS_THREAD_LOCAL unsigned tries;
    bool in_hook = cs_local.activity != CS_IN_PROGRAM || cs_is_own_code(*cs_context_pc(context));
    return in_hook && tries++ < MOST_TRIES &&
           cs_timer_start(CLOCK_MONOTONIC, cs_os_thread_id(), number, NULL, NANOSECONDS_A_TRY) >= 0;
}

void cs_end_by_signal(const siginfo_t *info, ucontext_t *context) {
    static _Atomic uint32_t ending_process;
    int number = info->si_signo;
    if (cs_signals_are_ours()) {
        /* `timeout` and a terminal may send it twice, and another thread then gets the second. */
        if (put_off_while_in_hook(number, context) ||
            atomic_exchange(&ending_process, cs_os_process_id()) == cs_os_process_id())
            return;
        cs_heap_at_end(0);
        cs_dump_await_end();
    }
    cs_set_signal_bits(&context->uc_sigmask, ~CS_SIGNAL_BIT(number));
    if (!cs_restore_default_action(number) || !cs_send_again(info)) exit_as_if_by(number);
}
