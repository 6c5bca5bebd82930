/* Starting the library's threads again in a forked child. A fork handler cannot do that: those of
 * an allocator may run after ours, and hold its locks until then. */
#include <unistd.h>

#include "entry/levels.h"
#include "entry/linux/hooks/hooks.h"
#include "monitor/watchdog.h"

static int resume_if_child(int result) {
    if (result != 0) return result;
    cs_heap_resume_in_child();
    cs_watchdog_resume();
    return 0;
}

CS_HOOK(CS_HOOKS_PROCESS, pid_t, fork, void) { return resume_if_child(CS_REAL(fork)()); }

/* This forks inside the C library. */
CS_HOOK(CS_HOOKS_PROCESS, int, daemon, int keeps_folder, int keeps_streams) {
    return resume_if_child(CS_REAL(daemon)(keeps_folder, keeps_streams));
}
