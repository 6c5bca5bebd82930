/* How `crashscope dump` gets a dump of a process that it is not allowed to read.
 *
 * It queues a signal whose value names a socket, and the handler sends a dump there. The signal is
 * one that a process without us ignores, since the asker may be unable to tell whether we are here.
 * crashscope/outside/live/asking.py is the other side. */
#pragma once

#include "entry/linux/signals/context.h"

/* We catch it only while the program has no action of its own for it. */
enum { CS_ASKING_SIGNAL = SIGURG };

void cs_answer_asker(const siginfo_t *info, ucontext_t *context);
