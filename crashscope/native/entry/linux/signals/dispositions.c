/* The program's signal actions. For the fatal signals ours stay in force whatever it sets, so
 * faulthandler and runtimes that fault on purpose can come and go in any order. We also stand
 * before any handler that asks for an alternate stack, which the kernel would else run on ours. */
#include <errno.h>

#include "entry/linux/signals/asking.h"
#include "entry/linux/signals/signals.h"
#include "os/fork.h"
#include "os/os.h"
#include "target/modules.h"

enum { SIGNALS = 65, VERSIONS = 8 };

struct action {
    void (*handler)(int);
    uint64_t mask;
    int flags;
};

/* A handler may read an action while another thread sets it, so each change takes a fresh slot. */
static struct {
    struct action versions[VERSIONS];
    atomic_uint claimed, current;
} actions[SIGNALS];

static _Atomic uint32_t owner; /* the process whose actions these are; 0 when not installed */

extern int (*cs_real_sigaction)(int, const struct sigaction *, struct sigaction *);

bool cs_signals_are_ours(void) {
    cs_notice_fork();
    return owner && owner == cs_os_process_id();
}

static bool is_our_action(const struct sigaction *action) {
    return action->sa_sigaction == cs_signal_entry;
}

/* How servers, pool workers and the stages of a pipeline are told to end. */
static const int endings[] = {SIGTERM, SIGINT, SIGHUP, SIGPIPE};
static atomic_bool catches_endings;

/* Process 1 ignores the endings unless it has a handler, and so must have none of ours. */
static bool is_caught_default(int number, const struct sigaction *action) {
    if (number == CS_ASKING_SIGNAL) return action->sa_handler == SIG_DFL;
    for (size_t i = 0; catches_endings && i < CS_COUNT(endings); i++)
        if (number == endings[i]) return action->sa_handler == SIG_DFL && cs_os_process_id() != 1;
    return false;
}

static bool needs_our_handler(int number, const struct sigaction *action) {
    return cs_is_fatal_signal(number) || is_caught_default(number, action) ||
           (cs_has_handler(action) && action->sa_flags & SA_ONSTACK);
}

static bool differs_in_kernel(int number, const struct sigaction *action) {
    return needs_our_handler(number, action) || cs_signal_bits(&action->sa_mask) & cs_never_blocked;
}

struct sigaction cs_program_action(int number) {
    struct action kept = actions[number].versions[actions[number].current];
    struct sigaction action = {.sa_handler = kept.handler, .sa_flags = kept.flags};
    cs_set_signal_bits(&action.sa_mask, kept.mask);
    return action;
}

static void remember(int number, const struct sigaction *action) {
    unsigned slot = ++actions[number].claimed % VERSIONS;
    actions[number].versions[slot] =
        (struct action){action->sa_handler, cs_signal_bits(&action->sa_mask), action->sa_flags};
    actions[number].current = slot;
}

/* Go finds our alternate stacks by a raw system call and keeps them as its own, since no handler
 * may run on the tiny stack of a goroutine. Every Go module that can share a process exports the
 * symbol below. */
static void notice_go(const struct sigaction *action) {
    struct cs_module module;
    if (cs_has_handler(action) && cs_module_at((uintptr_t)action->sa_handler, &module) &&
        cs_module_symbol(&module, "_cgo_topofstack"))
        cs_signal_stacks_share_with_program();
}

/* No other signal may arrive while we are on our own stack. Faults must, for our guarded reads. */
static struct sigaction our_action_for(int number, const struct sigaction *action) {
    struct sigaction ours = {.sa_sigaction = cs_signal_entry, .sa_flags = action->sa_flags};
    cs_set_signal_bits(&ours.sa_mask, ~CS_FAULT_SIGNALS);
    if (cs_is_fatal_signal(number))
        ours.sa_flags =
            SA_NODEFER | (cs_has_handler(action) ? action->sa_flags & SA_RESTART : SA_RESTART);
    if (is_caught_default(number, action)) ours.sa_flags = SA_RESTART;
    ours.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    return ours;
}

/* The order is such that our handler never finds an action that is not for it. */
static int set_action(int number, const struct sigaction *asked) {
    struct sigaction before = cs_program_action(number);
    /* The program may have read our handler without the hook, and now be restoring it. */
    const struct sigaction *action = is_our_action(asked) ? &before : asked;
    bool through_us = needs_our_handler(number, action);
    struct sigaction real = through_us ? our_action_for(number, action) : *action;
    cs_set_signal_bits(&real.sa_mask, cs_signal_bits(&real.sa_mask) & ~cs_never_blocked);
    if (through_us && action->sa_flags & SA_ONSTACK) notice_go(action);
    if (through_us) remember(number, action);
    int result = CS_REAL(sigaction)(number, &real, NULL);
    remember(number, result == 0 ? action : &before);
    return result;
}

static int get_action(int number, struct sigaction *action) {
    if (CS_REAL(sigaction)(number, NULL, action) != 0) return -1;
    struct sigaction asked = cs_program_action(number);
    if (is_our_action(action) && (cs_is_fatal_signal(number) || !cs_has_handler(&asked))) {
        *action = asked;
    } else if (is_our_action(action)) { /* siginterrupt() may have changed the other flags */
        action->sa_handler = asked.sa_handler;
        action->sa_mask = asked.sa_mask;
        action->sa_flags &= asked.sa_flags | ~SA_SIGINFO;
    } else if (action->sa_handler == asked.sa_handler) {
        cs_set_signal_bits(&action->sa_mask,
                           cs_signal_bits(&action->sa_mask) |
                               (cs_signal_bits(&asked.sa_mask) & cs_never_blocked));
    }
    return 0;
}

CS_HOOK(CS_HOOKS_PROCESS, int, sigaction, int number, const struct sigaction *action,
        struct sigaction *old) {
    if (!owner || number <= 0 || number >= SIGNALS) return CS_REAL(sigaction)(number, action, old);
    struct sigaction previous = {.sa_flags = 0};
    if (old && get_action(number, &previous) != 0) return -1;
    if (action && (cs_signals_are_ours() ? set_action(number, action)
                                         : CS_REAL(sigaction)(number, action, NULL)) != 0)
        return -1;
    if (old) *old = previous;
    return 0;
}

/* The older ways to set an action do not call sigaction() where we could see it. */
#define HOOK_SIGNAL(name, flags)                                                                   \
    CS_HOOK(CS_HOOKS_PROCESS, sighandler_t, name, int number, sighandler_t handler) {              \
        return needs_us(number, handler) ? swap_handler(number, handler, flags)                    \
                                         : as_asked(number, CS_REAL(name)(number, handler));       \
    }

static bool needs_us(int number, sighandler_t handler) {
    return owner && number > 0 && number < SIGNALS && handler != SIG_ERR &&
           (cs_is_fatal_signal(number) ||
            is_caught_default(number, &(struct sigaction){.sa_handler = handler}));
}

static sighandler_t as_asked(int number, sighandler_t old) {
    return is_our_action(&(struct sigaction){.sa_handler = old})
               ? cs_program_action(number).sa_handler
               : old;
}

static sighandler_t swap_handler(int number, sighandler_t handler, unsigned flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags}, old;
    if (!(flags & SA_NODEFER)) cs_set_signal_bits(&action.sa_mask, CS_SIGNAL_BIT(number));
    return cs_hook_sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

HOOK_SIGNAL(signal, SA_RESTART)
HOOK_SIGNAL(bsd_signal, SA_RESTART)
HOOK_SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
HOOK_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER) /* signal() in strict ISO C */

void cs_reset_program_action(int number) {
    cs_hook_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

bool cs_restore_default_action(int number) {
    return CS_REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL) == 0;
}

void cs_dispositions_take(void) {
    int saved = errno;
    for (int number = 1; number < SIGNALS; number++) {
        struct sigaction action;
        if (CS_REAL(sigaction)(number, NULL, &action) == 0 && differs_in_kernel(number, &action))
            set_action(number, &action);
    }
    owner = cs_os_process_id();
    errno = saved;
}

void cs_dispositions_catch_endings(bool on) {
    if (catches_endings == on) return;
    int saved = errno;
    catches_endings = on;
    for (size_t i = 0; i < CS_COUNT(endings); i++) {
        struct sigaction action;
        if (get_action(endings[i], &action) == 0 && action.sa_handler == SIG_DFL)
            set_action(endings[i], &action);
    }
    errno = saved;
}

void cs_dispositions_give_back(void) {
    int saved = errno;
    owner = 0;
    for (int number = 1; number < SIGNALS; number++) {
        struct sigaction action;
        if (get_action(number, &action) == 0 && differs_in_kernel(number, &action))
            CS_REAL(sigaction)(number, &action, NULL);
    }
    errno = saved;
}

static bool is_ignored(int number) {
    return owner && cs_is_fatal_signal(number) && cs_program_action(number).sa_handler == SIG_IGN;
}

/* A child of vfork() has actions of its own, which it may have changed past the table. */
uint64_t cs_signals_before_exec(void) {
    for (int number = 1; number <= CS_LAST_FATAL_SIGNAL; number++)
        if (is_ignored(number) && cs_handler_is_ours(number))
            CS_REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    uint64_t blocked = cs_signals_are_ours() ? cs_faults_blocked_now() : 0;
    return blocked ? blocked & ~cs_change_kernel_mask(SIG_BLOCK, blocked) : 0;
}

void cs_signals_after_exec(uint64_t blocked) {
    if (blocked) cs_change_kernel_mask(SIG_UNBLOCK, blocked);
    for (int number = 1; number <= CS_LAST_FATAL_SIGNAL; number++)
        if (is_ignored(number) && cs_signals_are_ours())
            set_action(number, &(struct sigaction){.sa_sigaction = cs_signal_entry});
}

static void inherit_actions(void) {
    if (owner) owner = cs_os_process_id();
}
CS_AFTER_FORK(inherit_actions);
