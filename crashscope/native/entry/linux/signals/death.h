/* The end of a process that a signal has proved fatal to. The signal is dumped as it first arrived,
 * not as a handler of the program passed it on. */
#pragma once

#include "entry/linux/signals/context.h"

/* Dumps, and prepares the context so that the process dies as our handler returns. `handler` is
 * the program's own, if that has run and returned; else 0. */
void cs_die(const siginfo_t *info, ucontext_t *context, uintptr_t handler);

/* The return address of the call of abort() that raised this signal, or 0. */
uintptr_t cs_caller_of_abort(const siginfo_t *info, const ucontext_t *context);

/* The program is exiting, perhaps from its handler for a fatal signal. */
void cs_on_exit(int status, struct cs_caller caller);

/* A supervisor sends SIGABRT to a process that it takes for stuck, and kills it soon after. The
 * program's handler may only set a flag that is never looked at, so this dumps before it runs. */
void cs_dump_if_told_to_abort(const siginfo_t *info, const ucontext_t *context);

/* For a signal such as SIGTERM that has its default action: scans the heap, and then prepares the
 * context as cs_die() does. */
void cs_end_by_signal(const siginfo_t *info, ucontext_t *context);
