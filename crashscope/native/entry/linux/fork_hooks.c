/* Starting the library's threads again in a forked child. A fork handler cannot do that: those of
 * an allocator may run after ours, and hold its locks until then. */
#include <unistd.h>

#include "entry/levels.h"
#include "entry/linux/hooks/hooks.h"
#include "monitor/snapshot.h"
#include "monitor/watchdog.h"
#include "state/linux/services.h"
#include "target/linux/thread_status.h"

/* QEMU aborts when a child starts a thread, if its parent had several at the fork. So there our
 * threads pause for the fork, and the child gets none. Returns whether that is so. */
static bool pause_for_emulator(void) {
    if (!cs_services_were_wanted() || !cs_is_emulated()) return false;
    cs_pause_services();
    return true;
}

static void resume(bool paused, bool is_child) {
    if (paused && !is_child) cs_resume_services();
    if (paused || !is_child) return;
    cs_heap_resume_in_child();
    cs_watchdog_resume();
}

CS_HOOK(CS_HOOKS_PROCESS, pid_t, fork, void) {
    bool paused = pause_for_emulator();
    pid_t child = CS_REAL(fork)();
    resume(paused, child == 0);
    return child;
}

/* This forks, and ends the parent, inside the C library. */
CS_HOOK(CS_HOOKS_PROCESS, int, daemon, int keeps_folder, int keeps_streams) {
    bool paused = pause_for_emulator();
    cs_heap_before_death();
    int result = CS_REAL(daemon)(keeps_folder, keeps_streams);
    cs_snapshots_reopen();
    resume(paused, result == 0);
    return result;
}
