/* The program's signal actions. Ours stay in force whatever it sets, so faulthandler and runtimes
 * that fault on purpose can come and go in any order. */
#include <errno.h>

#include "os/linux/signals.h"
#include "os/os.h"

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

static bool is_fatal(int number) { return CS_FATAL_SIGNALS & CS_SIGNAL_BIT(number); }

static bool is_our_action(const struct sigaction *action) {
    return action->sa_sigaction == cs_on_signal;
}

static bool has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

struct sigaction cs_program_action(int number) {
    struct action kept = actions[number].versions[actions[number].current];
    struct sigaction action = {.sa_handler = kept.handler, .sa_flags = kept.flags};
    cs_set_signal_bits(&action.sa_mask, kept.mask);
    return action;
}

static int set_action(int number, const struct sigaction *action) {
    if (is_our_action(action)) return 0; /* saved behind our back, and now restored */
    struct sigaction real = *action;
    uint64_t mask = cs_signal_bits(&action->sa_mask);
    cs_set_signal_bits(&real.sa_mask, mask & ~CS_FAULT_SIGNALS);
    if (is_fatal(number)) {
        real.sa_sigaction = cs_on_signal;
        real.sa_flags =
            SA_SIGINFO | SA_ONSTACK | (number == SIGABRT ? 0 : SA_NODEFER) |
            (has_handler(action) ? action->sa_flags & (SA_RESTART | SA_NODEFER) : SA_RESTART);
    }
    if (CS_REAL(sigaction)(number, &real, NULL) != 0) return -1;
    unsigned slot = ++actions[number].claimed % VERSIONS;
    actions[number].versions[slot] = (struct action){action->sa_handler, mask, action->sa_flags};
    actions[number].current = slot;
    return 0;
}

static int get_action(int number, struct sigaction *action) {
    if (CS_REAL(sigaction)(number, NULL, action) != 0) return -1;
    struct sigaction asked = cs_program_action(number);
    if (is_our_action(action))
        *action = asked;
    else if (action->sa_handler == asked.sa_handler)
        cs_set_signal_bits(&action->sa_mask,
                           cs_signal_bits(&action->sa_mask) |
                               (cs_signal_bits(&asked.sa_mask) & CS_FAULT_SIGNALS));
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
                                         : CS_REAL(name)(number, handler);                         \
    }

static bool needs_us(int number, sighandler_t handler) {
    return owner && number > 0 && number < SIGNALS && is_fatal(number) && handler != SIG_ERR;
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

void cs_restore_default_action(int number) {
    CS_REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

bool cs_handler_is_ours(int number) {
    struct sigaction real;
    return CS_REAL(sigaction)(number, NULL, &real) == 0 && is_our_action(&real);
}

int cs_private_signal(void) {
    static const int choices[] = {SIGFPE, SIGILL, SIGBUS, SIGTRAP};
    for (size_t i = 0; i < CS_COUNT(choices); i++)
        if (cs_handler_is_ours(choices[i])) return choices[i];
    return 0;
}

void cs_dispositions_take(void) {
    int saved = errno;
    for (int number = 1; number < SIGNALS; number++) {
        struct sigaction action;
        if (CS_REAL(sigaction)(number, NULL, &action) == 0 &&
            (is_fatal(number) || cs_signal_bits(&action.sa_mask) & CS_FAULT_SIGNALS))
            set_action(number, &action);
    }
    owner = cs_os_process_id();
    errno = saved;
}

void cs_dispositions_give_back(void) {
    int saved = errno;
    owner = 0;
    for (int number = 1; number < SIGNALS; number++) {
        struct sigaction action;
        if (get_action(number, &action) == 0 &&
            (is_fatal(number) || cs_signal_bits(&action.sa_mask) & CS_FAULT_SIGNALS))
            CS_REAL(sigaction)(number, &action, NULL);
    }
    errno = saved;
}

void cs_dispositions_after_fork(void) {
    if (owner) owner = cs_os_process_id();
}
