/* The end of a tracked process, by exit. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "entry/levels.h"
#include "entry/linux/hooks/hooks.h"
#include "entry/linux/signals/signals.h"
#include "entry/system.h"
#include "heap/model/features.h"
#include "os/linux/kernel.h"
#include "os/os.h"

extern void (*cs_real_exit)(int status);
int __cxa_atexit(void (*function)(void *), void *argument, void *module);

/* A program that leaks descriptors may end with none to spare. Standard input is the one to
 * close, since the others may still be written to. */
static void make_room_for_dump(void) {
    long spare = CS_SYSCALL(dup, STDIN_FILENO);
    if (spare >= 0) CS_SYSCALL(close, spare);
    if (spare == -EMFILE) CS_SYSCALL(close, STDIN_FILENO);
}

static void at_exit(void *unused) {
    (void)unused;
    if (cs_heap_has(CS_TRACKS)) make_room_for_dump();
    cs_heap_at_exit();
}

/* Registered with no module and before main(), it runs after the destructors of every library. */
void cs_os_watch_endings(bool on) {
    static bool watching;
    cs_dispositions_catch_endings(on);
    if (watching || !on) return;
    watching = true;
    __cxa_atexit(at_exit, NULL, NULL);
    at_quick_exit(cs_heap_at_exit);
}

void cs_os_catch_ending_signals(void) { cs_dispositions_catch_endings(true); }

uintptr_t cs_os_exit_function(void) { return (uintptr_t)CS_REAL(exit); }
