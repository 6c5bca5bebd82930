/* What the signal handler and the reader of core files both know of the signals of a crash. */
#pragma once

#include "target/fault.h"
#include "unwind/walk.h"

/* As "SIGSEGV"; NULL for any other signal. */
const char *cs_fatal_signal_name(int number);

/* Sets the number, the name and the description, for one of those signals. */
void cs_name_signal(struct cs_fault *fault, int number);

/* For a thread that is raising a signal: the return address of its call of abort(), or 0. */
uintptr_t cs_find_caller_of_abort(struct cs_walk walk);
