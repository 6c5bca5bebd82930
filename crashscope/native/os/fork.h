/* What a forked child must set right, since only the forking thread lives on in it. */
#pragma once

#include "base/base.h"

/* Has a function called in every forked child. Such functions run in no particular order, and need
 * not release locks: those of the threads that were left behind count as free. */
#define CS_AFTER_FORK(function)                                                                    \
    CS_AFTER_FORK_ATTRIBUTES static void (*function##_entry)(void) = function

/* Call it once. */
void cs_os_watch_forks(void);

/* In a forked child, until those functions have run. */
bool cs_os_just_forked(void);

/* Fork handlers that are older than ours run first in the child, and may call a hook. A hook that
 * depends on the process's state calls this first, which runs those functions early. */
void cs_notice_fork(void);
