/* The faults on guarded blocks after which the program goes on. */
#pragma once

#include "entry/linux/signals/context.h"

/* Returns whether the signal was one of those, or the trap that follows it. */
bool cs_heap_fault_intercept(const siginfo_t *info, ucontext_t *context);
