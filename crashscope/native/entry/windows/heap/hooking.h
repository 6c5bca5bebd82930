/* What the heap's hooks share here. */
#pragma once

#include "entry/windows/hooks/hooks.h"
#include "heap/allocation.h"
#include "unwind/rules.h"

/* We hook beneath the C runtime, but the call that matters is the program's call of that. */
CS_INLINE struct cs_caller cs_above_runtime(struct cs_caller caller) {
    for (struct cs_caller next = caller; cs_is_in_runtime(caller.pc) && cs_step(&next);)
        caller = next;
    return caller;
}

/* The process is about to end. */
void cs_heap_exits_from(struct cs_caller caller);
