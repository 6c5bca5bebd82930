/* Protection for the thread that holds the dump lock: neither a handler of the program, nor a full
 * stack, nor a fault of our own can stop its work. Each system supplies this. */
#pragma once

#include "base/base.h"

/* Holds back the calling thread's signals, so that no handler runs while it has the lock. */
uint64_t cs_os_hold_signals(void);
void cs_os_release_signals(uint64_t held);

/* With signals held, runs a function on a stack that is reserved for dumps. */
void cs_os_run_isolated(void (*function)(void *), void *argument);

/* Within that, runs a function and abandons it if it faults or (unless 0) overruns its time. */
enum cs_attempt { CS_ATTEMPT_DONE, CS_ATTEMPT_FAULTED, CS_ATTEMPT_TIMED_OUT };
enum cs_attempt cs_os_attempt(void (*function)(void *), void *argument, unsigned limit_ms);
