/* Which of the program's handlers for fatal signals are running on this thread.
 *
 * We do not see a handler end: it returns straight to the kernel, or leaves by longjmp(). So each
 * delivery is marked in its signal frame, and it is under way while a walk of the stack finds that
 * frame. */
#pragma once

#include "entry/linux/signals/context.h"
#include "unwind/walk.h"

/* Call it as the handler is entered, with the context that the handler gets. */
void cs_delivery_begins(int number, const struct sigaction *action, ucontext_t *context);

/* The handler of a delivery that has begun. */
uintptr_t cs_delivery_handler(const ucontext_t *context);

/* Whether the kernel would have this signal blocked, because its handler is running. */
bool cs_is_being_handled(int number, const ucontext_t *context);

/* A handler has unblocked these signals, so they may arrive again while it runs. */
void cs_deliveries_unblock(uint64_t signals);

struct cs_deliveries {
    const ucontext_t *first; /* of the outermost; NULL if none is under way */
    bool through_python;     /* one is to faulthandler */
};

struct cs_deliveries cs_find_deliveries(struct cs_walk walk);

/* The context of the fault that the thread is dying of, if it is; else the one given. */
const ucontext_t *cs_original_context(const ucontext_t *context);

struct cs_walk cs_walk_from_context(const ucontext_t *context);
