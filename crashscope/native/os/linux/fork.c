#include "os/fork.h"

#include <pthread.h>

#include "os/os.h"

extern void (*const first_function[])(void) __asm__("__start_cs_after_fork");
extern void (*const functions_end[])(void) __asm__("__stop_cs_after_fork");

/* The process that this thread is forking, until our state has been set right on either side. */
static CS_THREAD_LOCAL uint32_t forking;

static void before_fork(void) { forking = cs_os_process_id(); }
static void in_parent(void) { forking = 0; }

static void in_child(void) {
    if (!forking) return;
    forking = 0;
    for (void (*const *function)(void) = first_function; function != functions_end; function++)
        (*function)();
}

void cs_os_watch_forks(void) { pthread_atfork(before_fork, in_parent, in_child); }

bool cs_os_just_forked(void) { return forking && forking != cs_os_process_id(); }

void cs_notice_fork(void) {
    if (cs_os_just_forked()) in_child();
}
