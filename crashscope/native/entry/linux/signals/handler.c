/* The signal handler. A signal goes to the program's own handler first, if it has one, and is
 * dumped only once it proves fatal. */
#include "entry/linux/signals/asking.h"
#include "entry/linux/signals/death.h"
#include "entry/linux/signals/deliveries.h"
#include "entry/linux/signals/heap_faults.h"
#include "entry/linux/signals/signals.h"
#include "entry/linux/signals/thread_locals.h"
#include "os/linux/kernel.h"
#include "os/os.h"
#include "target/linux/thread_requests.h"
#include "target/memory.h"
#include "target/modules.h"

struct arrival {
    int number;
    siginfo_t *info;
    ucontext_t *context;
    struct cs_handler_entry *entry;
    bool enters_handler; /* the outcome: `entry` is ready */
};

/* Makes a sent signal wait, as the program's mask says it should. */
static void hold_back(const siginfo_t *info, ucontext_t *context) {
    uint64_t bit = CS_SIGNAL_BIT(info->si_signo);
    cs_change_kernel_mask(SIG_BLOCK, bit);
    cs_set_signal_bits(&context->uc_sigmask, cs_signal_bits(&context->uc_sigmask) | bit);
    if (info->si_code == SI_TKILL)
        cs_send_again(info);
    else if (CS_SYSCALL(rt_sigqueueinfo, cs_os_process_id(), info->si_signo, info) < 0)
        CS_SYSCALL(kill, cs_os_process_id(), info->si_signo);
}

/* After its handler has returned, abort() kills the process in a way that we could not see. */
void cs_on_handler_return(ucontext_t *context) {
    cs_die(cs_context_info(context), context, cs_delivery_handler(context));
}

/* False if the stack that the handler would have had is full. */
static bool run_program_handler(struct arrival *arrival, const struct sigaction *action) {
    struct cs_handler_entry *entry = arrival->entry;
    int number = arrival->number;
    ucontext_t *context = arrival->context;
    bool aborting = cs_caller_of_abort(arrival->info, context);
    cs_dump_if_told_to_abort(arrival->info, context);
    /* False when a handler that was installed without our hook, such as Go's, has called us. */
    bool from_kernel = context == cs_frame_context(entry->frame);
    if (from_kernel) {
        uintptr_t frame = cs_position_frame(entry->frame, action->sa_flags & SA_ONSTACK);
        if (!frame) return false;
        entry->frame = frame;
        context = cs_frame_context(frame);
    }
    if (cs_is_fatal_signal(number)) {
        if (action->sa_flags & (int)SA_RESETHAND) cs_reset_program_action(number);
        /* A fault gets here even if the program blocked it, and so must the handler's raise(). */
        cs_blocked_faults &= ~CS_SIGNAL_BIT(number);
        cs_delivery_begins(number, action, context);
    }
    if (!from_kernel) {
        action->sa_sigaction(number, arrival->info, context);
        if (aborting) cs_die(arrival->info, context, (uintptr_t)action->sa_handler);
        return true;
    }
    uint64_t added = cs_signal_bits(&action->sa_mask) |
                     (action->sa_flags & SA_NODEFER ? 0 : CS_SIGNAL_BIT(number));
    entry->mask = cs_signal_bits(&context->uc_sigmask) | (added & ~cs_never_blocked);
    entry->handler = (uintptr_t)action->sa_handler;
    if (aborting) entry->return_address = (uintptr_t)cs_watched_return;
    return arrival->enters_handler = true;
}

static void dispatch(struct arrival *arrival) {
    int number = arrival->number;
    siginfo_t *info = arrival->info;
    ucontext_t *context = arrival->context;
    struct sigaction action = cs_program_action(number);
    bool sent = cs_was_sent(info), is_fatal = cs_is_fatal_signal(number);
    bool handled = cs_has_handler(&action);
    /* A SIGABRT that its own handler raises waits for it to return, whatever the action is now. */
    bool busy = (handled || number == SIGABRT) && is_fatal && cs_is_being_handled(number, context);
    cs_mask_review(cs_signal_bits(&context->uc_sigmask));
    if (sent && (busy || cs_blocked_faults & CS_SIGNAL_BIT(number))) {
        if (cs_caller_of_abort(info, context))
            cs_die(info, context, 0); /* as abort() is about to, where we could not see it */
        else
            hold_back(info, context);
    } else if (handled && !busy) {
        if (run_program_handler(arrival, &action)) return;
        /* The kernel answers a full stack with a SIGSEGV, and kills if that has no room either. */
        if (number != SIGSEGV) {
            *info = (siginfo_t){.si_signo = arrival->number = SIGSEGV, .si_code = SI_KERNEL};
            dispatch(arrival);
        } else {
            cs_die(info, context, 0);
        }
    } else if (!is_fatal) {
        if (!cs_handler_is_ours(number))
            cs_send_again(info); /* another thread has just changed the action */
        else if (number == CS_ASKING_SIGNAL)
            cs_answer_asker(info, context);
        else if (action.sa_handler == SIG_DFL)
            cs_end_by_signal(info, context);
    } else if (!sent || (action.sa_handler == SIG_DFL && cs_os_process_id() != 1) ||
               cs_caller_of_abort(info, context)) { /* process 1 ignores what it is sent */
        cs_die(info, context, 0);
    }
}

static bool resume_after_peek(const siginfo_t *info, ucontext_t *context) {
    if (cs_was_sent(info)) return false;
    uintptr_t *pc = cs_context_pc(context), resumption = cs_peek_resumption(*pc);
    if (resumption) *pc = resumption;
    return resumption;
}

/* Returns whether the signal was the library's own affair. */
static bool intercept(int number, const siginfo_t *info, ucontext_t *context) {
    if (cs_is_thread_request(info)) {
        struct cs_registers registers;
        cs_context_read(cs_original_context(context), &registers);
        cs_answer_thread_request(info, &registers);
        return true;
    }
    if (cs_isolation_intercept(number, info) || cs_heap_fault_intercept(info, context)) return true;
    bool keeps_faulting = !cs_was_sent(info) && cs_is_own_code(*cs_context_pc(context)) &&
                          cs_signal_stack_is_nearly_full(cs_context_sp(context));
    /* With its signal blocked, the next fault kills. */
    if (keeps_faulting) cs_set_signal_bits(&context->uc_sigmask, UINT64_MAX);
    return keeps_faulting;
}

static void handle(void *argument) {
    struct arrival *arrival = argument;
    if (!cs_is_fatal_signal(arrival->number) ||
        !intercept(arrival->number, arrival->info, arrival->context))
        dispatch(arrival);
}

bool cs_on_signal(int number, siginfo_t *info, ucontext_t *context,
                  struct cs_handler_entry *entry) {
    struct arrival arrival = {number, info, context, entry, .enters_handler = false};
    cs_reset_cpu_modes();
    if (cs_is_fatal_signal(number) && resume_after_peek(info, context)) return false;
    cs_mend_thread_locals();
    if (context == cs_frame_context(entry->frame))
        cs_call_with_room(context, handle, &arrival);
    else
        handle(&arrival);
    return arrival.enters_handler;
}
