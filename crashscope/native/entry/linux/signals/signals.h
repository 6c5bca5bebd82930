/* How the files that deal with signals fit together.
 *
 * Our handler is always the real one for the six fatal signals. What the program asks for (its
 * handlers, masks and alternate stacks) is kept beside the truth and reported back to it. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "entry/linux/hooks/hooks.h"
#include "entry/linux/signals/context.h"
#include "entry/linux/signals/death.h"
#include "entry/linux/signals/deliveries.h"
#include "entry/linux/signals/signal_frames.h"

/* Signal sets as the kernel has them. */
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

/* dispositions.c */
void cs_dispositions_take(void);
void cs_dispositions_give_back(void);
void cs_dispositions_after_fork(void);
struct sigaction cs_program_action(int number);
void cs_reset_program_action(int number);
bool cs_restore_default_action(int number); /* false if the system refuses */
bool cs_handler_is_ours(int number);

/* Whether to step in: we are installed, and this is not a vfork child that shares our memory. */
bool cs_signals_are_ours(void);

/* masks.c */
extern CS_THREAD_LOCAL uint64_t cs_blocked_faults; /* as the program believes */
uint64_t cs_change_real_mask(int how, uint64_t signals);
/* Both forget cs_blocked_faults if the real mask shows that it was replaced unseen. */
void cs_mask_review(uint64_t real);
uint64_t cs_faults_blocked_now(void);
void cs_mask_take(uint64_t inherited);
void cs_mask_give_back(void);

/* signal_stacks.c */
void cs_signal_stack_take(void);
void cs_signal_stack_give_back(void);
bool cs_is_on_stack(const stack_t *stack, uintptr_t address);
bool cs_signal_stack_is_nearly_full(uintptr_t sp);

/* From now on our stacks count as the program's own, and handlers that ask for one run there. */
void cs_signal_stacks_adopted(void);

/* In our handler: calls a function on a stack that has room for more signals. */
void cs_call_with_room(const ucontext_t *context, void (*function)(void *), void *argument);

/* Moves a signal frame to where the kernel would have put it for the program's handler, and returns
 * its address there; 0 if that stack is full. */
uintptr_t cs_position_frame(uintptr_t frame, bool wants_alternate_stack);

/* isolation.c: whether this thread is writing a dump. */
bool cs_is_isolated(void);

/* isolation.c and threads.c send signals of their own. Each returns whether this was one. */
bool cs_isolation_intercept(int number, const siginfo_t *info);
bool cs_threads_intercept(const siginfo_t *info, const ucontext_t *context);

/* timers.c: a timer that signals one thread, with `mark` in si_value. Negative on failure. */
int cs_timer_start(clockid_t clock, uint32_t thread, int number, void *mark, int64_t nanoseconds);
void cs_timer_stop(int timer);

/* A fault signal that reaches our handler, or 0. These need no signal of their own, which the
 * program might use or block. */
int cs_private_signal(void);

/* lifecycle.c: fork handlers that are older than ours run first in the child, and may call a hook.
 */
void cs_notice_fork(void);

/* services.c */
bool cs_is_service_thread(uint32_t id);
void cs_services_after_fork(void);

extern int (*cs_real_pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *),
                                     void *);
