/* The end of a tracked process. */
#include "entry/levels.h"
#include "entry/system.h"
#include "entry/windows/heap/hooking.h"
#include "state/dump_lock.h"
#include "unwind/walk.h"

static uintptr_t exit_function;

/* The hook of ExitProcess() is always there. */
void cs_os_watch_endings(bool on) { (void)on; }
void cs_os_catch_ending_signals(void) {}
uintptr_t cs_os_exit_function(void) { return exit_function; }

void cs_heap_exits_from(struct cs_caller caller) {
    if (!cs_heap_has(CS_RECORDS_RECENT)) return;
    struct cs_walk walk = cs_walk_from_caller(caller);
    for (bool more = true; more && cs_is_in_runtime(walk.registers.pc); more = cs_walk_step(&walk))
        exit_function = cs_walk_function(&walk);
    if (!cs_dump_lock_is_mine()) cs_heap_at_exit(); /* else it is dying of a crash */
    /* The other threads now die where they are, with any lock, and libraries free after that. */
    cs_tracking_stop();
    cs_heap.features &= ~(unsigned)CS_SAMPLES;
    cs_locations_ready = false;
}
