/* How the files that deal with signals fit together.
 *
 * Our handler is always the real one for the six fatal signals. What the program asks for (its
 * handlers, masks and alternate stacks) is kept beside the truth and reported back to it. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "entry/linux/hooks/hooks.h"
#include "entry/linux/signals/context.h"
#include "entry/linux/signals/signal_frames.h"
#include "os/fork.h"
#include "state/linux/own_signals.h"

/* dispositions.c */
void cs_dispositions_take(void);
void cs_dispositions_give_back(void);

/* Whether to catch the signals that would end the process with no crash, for a last leak scan. */
void cs_dispositions_catch_endings(bool on);

struct sigaction cs_program_action(int number);
void cs_reset_program_action(int number);
bool cs_restore_default_action(int number); /* false if the system refuses */

/* Around an exec or a spawn: really ignores and blocks the fatal signals that the program believes
 * to be so. The first returns what the second needs. */
uint64_t cs_signals_before_exec(void);
void cs_signals_after_exec(uint64_t blocked);

/* Whether to step in: we are installed, and this is not a vfork child that shares our memory. */
bool cs_signals_are_ours(void);

/* masks.c */
/* The fault signals. SIGABRT counts as one where abort() would else kill with no handler run. */
extern uint64_t cs_never_blocked;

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
void cs_signal_stacks_share_with_program(void);

/* In our handler: calls a function on a stack that has room for more signals. */
void cs_call_with_room(const ucontext_t *context, void (*function)(void *), void *argument);

/* Moves a signal frame to where the kernel would have put it for the program's handler, and returns
 * its address there; 0 if that stack is full. */
uintptr_t cs_position_frame(uintptr_t frame, bool wants_alternate_stack);
