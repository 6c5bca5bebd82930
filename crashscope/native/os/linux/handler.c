/* The signal handler. A signal goes to the program's own handler first, if it has one, and is
 * dumped only once it proves fatal: then as it first arrived, not as that handler passed it on. */
#include "base/peek.h"
#include "capture/dump.h"
#include "cpython/interpreter.h"
#include "os/linux/kernel.h"
#include "os/linux/libc.h"
#include "os/linux/signals.h"
#include "os/linux/thread_status.h"
#include "os/modules.h"
#include "os/os.h"
#include "unwind/walk.h"

/* Lies in the frame of run_program_handler(). A handler may leave by longjmp, so whether one is
 * still running is never remembered, but found out by walking the stack. */
struct delivery {
    uintptr_t mark;
    const siginfo_t *info;
    const ucontext_t *context;
    void (*handler)(int);
};

#define DELIVERY_MARK(address) ((uintptr_t)(address) ^ (uintptr_t)0x6372617368736370U)

extern const char delivering_start[] __asm__("__start_cs_delivering");
extern const char delivering_end[] __asm__("__stop_cs_delivering");

static CS_THREAD_LOCAL unsigned own_overflows;
static CS_THREAD_LOCAL unsigned handlers_entered; /* 0 means that there is no need to look */

__attribute__((noinline, section("cs_delivering"))) static void
run_program_handler(const struct sigaction *action, siginfo_t *info, ucontext_t *context) {
    volatile struct delivery delivery = {DELIVERY_MARK(&delivery), info, context,
                                         action->sa_handler};
    unsigned before = handlers_entered++;
    uint64_t blocked_before = cs_blocked_by_handlers;
    if (!(action->sa_flags & SA_NODEFER))
        cs_blocked_by_handlers |= CS_SIGNAL_BIT(info->si_signo) & CS_FAULT_SIGNALS;
    /* The kernel passes all three arguments whatever the flags say, and some handlers know it. */
    action->sa_sigaction(info->si_signo, info, context);
    handlers_entered = before;
    cs_blocked_by_handlers = blocked_before;
    delivery.mark = 0;
}

/* The deliveries that are under way in a stack. */
struct history {
    struct delivery first;
    uint64_t signals;
    bool through_python;
};

static struct history trace_history(struct cs_walk walk) {
    enum { DEEPEST_HANDLER = 200 };
    struct history history = {.signals = 0};
    for (int unseen = 0; handlers_entered && unseen < DEEPEST_HANDLER; unseen++) {
        bool delivering =
            cs_within(walk.registers.pc, (uintptr_t)delivering_start, (uintptr_t)delivering_end);
        uintptr_t slot = cs_walk_sp(&walk);
        if (!cs_walk_step(&walk)) break;
        for (; delivering && slot < cs_walk_sp(&walk); slot += CS_WORD) {
            if (cs_peek(slot) != DELIVERY_MARK(slot)) continue;
            history.first = *(const struct delivery *)slot;
            history.signals |= CS_SIGNAL_BIT(history.first.info->si_signo);
            history.through_python |= cs_python_contains((uintptr_t)history.first.handler);
            unseen = 0;
        }
    }
    return history;
}

static struct cs_walk walk_from(const ucontext_t *context) {
    struct cs_registers registers;
    cs_context_read(context, &registers);
    return cs_walk_from(&registers, CS_BY_CONTEXT);
}

const ucontext_t *cs_original_context(const ucontext_t *context) {
    struct history history = trace_history(walk_from(context));
    return history.signals ? history.first.context : context;
}

/* The return address of a call of abort() at the top of the stack, or 0. */
static uintptr_t caller_of_abort(const siginfo_t *info, const ucontext_t *context) {
    enum { DEEPEST = 6 };
    if (info->si_signo != SIGABRT || info->si_code != SI_TKILL) return 0;
    uintptr_t abort_function = cs_module_symbol(NULL, "abort");
    struct cs_walk walk = walk_from(context);
    for (int depth = 0; depth < DEEPEST; depth++) {
        bool in_abort = cs_walk_function(&walk) == abort_function;
        if (!cs_walk_step(&walk)) break;
        if (in_abort) return walk.registers.pc;
    }
    return 0;
}

static const struct {
    const char *name, *description;
} signals[] = {
    [SIGSEGV] = {"SIGSEGV", "Segmentation fault"},     [SIGBUS] = {"SIGBUS", "Bus error"},
    [SIGFPE] = {"SIGFPE", "Floating point exception"}, [SIGILL] = {"SIGILL", "Illegal instruction"},
    [SIGTRAP] = {"SIGTRAP", "Trace/breakpoint trap"},  [SIGABRT] = {"SIGABRT", "Aborted"},
};

struct death {
    const siginfo_t *info; /* NULL if a handler of the program is ending the process */
    const ucontext_t *context;
    struct cs_walk walk;
    void (*handler)(int); /* one that has already run and returned */
};

static void describe_death(struct cs_fault *fault, void *argument) {
    const struct death *death = argument;
    const siginfo_t *info = death->info;
    const ucontext_t *context = death->context;
    /* After an overflow this signal's frame has overwritten those of the first ones. */
    if (context && cs_signal_stack_overflowed(context)) handlers_entered = 0;
    struct history history = trace_history(death->walk);
    /* A fault in the program's handler is a crash of its own, whose stack shows the first as well.
     */
    if (history.signals && (!info || cs_was_sent(info) || history.through_python)) {
        info = history.first.info;
        context = history.first.context;
    } else if (history.signals) {
        fault->earlier_signal = signals[history.first.info->si_signo].name;
    }
    if (!info) return;
    fault->name = signals[info->si_signo].name;
    fault->description = signals[info->si_signo].description;
    fault->number = info->si_signo;
    fault->code = info->si_code;
    fault->sent = cs_was_sent(info);
    fault->aborted = info->si_signo == SIGABRT;
    if (fault->sent && info->si_code != SI_TIMER) fault->sender = (uint32_t)info->si_pid;
    if (!fault->sent) fault->address = (uintptr_t)info->si_addr;
    if (!fault->sent && (fault->number == SIGSEGV || fault->number == SIGBUS))
        fault->access = cs_context_access(context);
    cs_context_read(context, &fault->registers);
    fault->registers.pc -= cs_context_trap_length(fault->number, fault->code);
    /* By faulthandler, or by Py_FatalError(). */
    fault->traceback_shown = history.through_python ||
                             cs_python_contains((uintptr_t)death->handler) ||
                             cs_python_contains(caller_of_abort(info, context));
}

void cs_send_again(const siginfo_t *info) {
    uint32_t process = cs_os_process_id();
    /* An emulator would take the copy of a fault for a fault of its own. */
    if ((!cs_was_sent(info) && cs_is_emulated()) ||
        CS_SYSCALL(rt_tgsigqueueinfo, process, cs_os_thread_id(), info->si_signo, info) < 0)
        CS_SYSCALL(tgkill, process, cs_os_thread_id(), info->si_signo);
}

/* The signal arrives again as the handler returns, so a core file shows the fault and not us. */
static void die(const siginfo_t *info, ucontext_t *context, void (*handler)(int)) {
    int number = info->si_signo;
    struct death death = {info, context, walk_from(context), handler};
    cs_dump_crash(describe_death, &death);
    cs_change_real_mask(SIG_BLOCK, UINT64_MAX);
    cs_restore_default_action(number);
    cs_set_signal_bits(&context->uc_sigmask, ~CS_SIGNAL_BIT(number));
    /* init ignores the copy, and dies only when the instruction runs again. */
    if (cs_os_process_id() == 1)
        *cs_context_pc(context) -= cs_context_trap_length(number, info->si_code);
    cs_send_again(info);
}

/* Makes a sent signal wait, as the program's mask says it should. */
static void hold_back(const siginfo_t *info, ucontext_t *context) {
    uint64_t bit = CS_SIGNAL_BIT(info->si_signo);
    cs_change_real_mask(SIG_BLOCK, bit);
    cs_set_signal_bits(&context->uc_sigmask, cs_signal_bits(&context->uc_sigmask) | bit);
    if (info->si_code == SI_TKILL)
        cs_send_again(info);
    else if (CS_SYSCALL(rt_sigqueueinfo, cs_os_process_id(), info->si_signo, info) < 0)
        CS_SYSCALL(kill, cs_os_process_id(), info->si_signo);
}

/* Whether the kernel would have this signal blocked, because its handler is running. */
static bool is_being_handled(int number, const ucontext_t *context) {
    if (!(cs_blocked_by_handlers & CS_SIGNAL_BIT(number))) return false;
    uint64_t under_way = trace_history(walk_from(context)).signals;
    if (!under_way) handlers_entered = 0;
    cs_blocked_by_handlers &= under_way;
    return under_way & CS_SIGNAL_BIT(number);
}

static bool resume_after_peek(const siginfo_t *info, ucontext_t *context) {
    if (cs_was_sent(info)) return false;
    uintptr_t *pc = cs_context_pc(context), resumption = cs_peek_resumption(*pc);
    if (resumption) *pc = resumption;
    return resumption;
}

static void dispatch(int number, siginfo_t *info, ucontext_t *context) {
    struct sigaction action = cs_program_action(number);
    bool sent = cs_was_sent(info);
    bool by_default = action.sa_handler == SIG_DFL,
         handled = !by_default && action.sa_handler != SIG_IGN;
    bool busy =
        handled && (cs_signal_stack_overflowed(context) || is_being_handled(number, context));
    cs_mask_review(cs_signal_bits(&context->uc_sigmask));
    if (sent && (busy || cs_blocked_faults & CS_SIGNAL_BIT(number))) {
        hold_back(info, context);
        return;
    }
    bool fatal =
        !sent || (by_default && cs_os_process_id() != 1); /* init ignores what it is sent */
    if (handled && !busy) {
        if (action.sa_flags & (int)SA_RESETHAND) cs_reset_program_action(number);
        /* A fault gets here even if the program blocked it, and so must the handler's raise(). */
        cs_blocked_faults &= ~CS_SIGNAL_BIT(number);
        cs_signal_stack_make_room(context);
        run_program_handler(&action, info, context);
        fatal = false;
    }
    /* abort() goes on to kill the process in a way that we could not see. */
    if (fatal || caller_of_abort(info, context))
        die(info, context, handled ? action.sa_handler : NULL);
}

CS_SIGNAL_ENTRY void cs_on_signal(int number, siginfo_t *info, void *context) {
    cs_reset_cpu_modes();
    if (resume_after_peek(info, context)) return;
    cs_libc_mend_thread();
    if (cs_threads_intercept(info, context) || cs_isolation_intercept(number, info)) return;
    if (cs_signal_stack_overflowed(context) && cs_is_own_code(*cs_context_pc(context)) &&
        ++own_overflows > 1)
        cs_restore_default_action(number); /* this handler itself keeps faulting */
    else
        dispatch(number, info, context);
}

void cs_on_exit(int status, struct cs_caller caller) {
    struct death death = {.walk = cs_walk_from_caller(caller)};
    /* A handler that exits with 0 has dealt with the signal; a child that it forked has no fault.
     */
    if (status != 0 && handlers_entered && cs_signals_are_ours() &&
        trace_history(death.walk).signals)
        cs_dump_last_words(describe_death, &death);
    cs_dump_await_death();
}

void cs_handler_after_fork(void) { handlers_entered = 0; }
