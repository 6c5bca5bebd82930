/* What installation needs of each entry/OS folder. None of it is safe in a signal handler. */
#pragma once

#include "base/base.h"

/* Takes the fault signals, and the calls that could take them away again. */
void cs_os_start(void);
void cs_os_start_this_thread(void);
void cs_os_stop(void);

/* Routes the calls of the allocator to our hooks. */
void cs_os_hook_allocator(bool on);

/* The same for the further calls that tracking needs: those that open descriptors and mappings, and
 * the allocator's entry points beyond the standard ones. It also fills in cs_allocator. */
void cs_os_hook_for_tracking(bool on);

/* The same, for good, for the calls that are given a buffer to copy or to hand to the kernel. */
void cs_os_hook_for_checking(void);

/* Has cs_heap_at_exit() called as late as can be, and cs_heap_at_end() before a signal ends the
 * process. */
void cs_os_watch_endings(bool on);

/* Only the second part of that, and it is safe in an allocation hook. */
void cs_os_catch_ending_signals(void);

/* The start of the function that a program calls to exit. */
uintptr_t cs_os_exit_function(void);
