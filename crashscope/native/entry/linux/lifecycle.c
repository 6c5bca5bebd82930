/* The start and end of the process and its threads. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "cpython/interpreter.h"
#include "entry/install.h"
#include "entry/levels.h"
#include "entry/linux/commands.h"
#include "entry/linux/signals/death.h"
#include "entry/linux/signals/signals.h"
#include "entry/system.h"
#include "heap/model/features.h"
#include "os/fork.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/settings.h"
#include "state/thread.h"
#include "target/linux/libc.h"

extern int (*cs_real_sigaction)(int, const struct sigaction *, struct sigaction *);

static pthread_key_t ending_key;
static CS_THREAD_LOCAL int ending_rounds;

/* Asks to be called again, so that it runs after the program's own destructors. */
static void end_thread(void *thread) {
    if (++ending_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1 &&
        pthread_setspecific(ending_key, thread) == 0)
        return;
    cs_signal_stack_give_back();
    cs_thread_leave();
}

/* Gives the calling thread its signal stack, and has end_thread() called when it ends. */
static void enter_thread(struct cs_thread *thread) {
    int saved = errno;
    pthread_setspecific(ending_key, thread);
    cs_signal_stack_take();
    cs_mask_take(thread->start.blocked_faults);
    thread->start.blocked_faults = 0;
    errno = saved;
}

static void *start_thread(void *reserved) {
    struct cs_thread *thread = reserved;
    cs_thread_enter(thread);
    void *argument = thread->start.argument;
    thread->start.argument = NULL;
    return thread->start.function(argument);
}

static struct cs_thread *prepare_thread(void *(*function)(void *), void *argument) {
    cs_notice_fork();
    struct cs_thread *thread = cs_settings.installed ? cs_thread_reserve() : NULL;
    if (!thread) return NULL;
    thread->start.function = function;
    thread->start.argument = argument;
    thread->start.blocked_faults = cs_faults_blocked_now();
    return thread;
}

static int finish_creation(struct cs_thread *thread, int error) {
    if (error) {
        thread->start.blocked_faults = 0;
        cs_thread_unreserve(thread);
    }
    return error;
}

CS_HOOK(CS_HOOKS_PROCESS, int, pthread_create, pthread_t *handle, const pthread_attr_t *attributes,
        void *(*function)(void *), void *argument) {
    struct cs_thread *thread = prepare_thread(function, argument);
    if (!thread) return CS_REAL(pthread_create)(handle, attributes, function, argument);
    return finish_creation(thread,
                           CS_REAL(pthread_create)(handle, attributes, start_thread, thread));
}

/* Its function returns an int, which passes through start_thread() in the same register. */
CS_HOOK(CS_HOOKS_PROCESS, int, thrd_create, void *handle, void *(*function)(void *),
        void *argument) {
    struct cs_thread *thread = prepare_thread(function, argument);
    if (!thread) return CS_REAL(thrd_create)(handle, function, argument);
    return finish_creation(thread, CS_REAL(thrd_create)(handle, start_thread, thread));
}

/* exit() runs the heap monitor's last scan among the exit handlers; the others run none. */
#define HOOK_EXIT(name, is_immediate)                                                              \
    CS_HOOK(CS_HOOKS_PROCESS, void, name, int status) {                                            \
        cs_on_exit(status, CS_CALLER());                                                           \
        if (is_immediate) cs_heap_at_exit();                                                       \
        CS_REAL(name)(status);                                                                     \
    }

HOOK_EXIT(exit, false)
HOOK_EXIT(_exit, true)
HOOK_EXIT(_Exit, true)

void cs_os_start(void) {
    static bool prepared;
    if (!prepared) {
        cs_hooks_resolve();
        if (!cs_libc_abort_unblocks()) cs_never_blocked = CS_FATAL_SIGNALS;
        pthread_key_create(&ending_key, end_thread);
        cs_os_watch_forks();
        at_quick_exit(cs_heap_before_death);
        cs_threads_start(enter_thread);
        cs_extra_signal_return = (uintptr_t)cs_watched_return;
        cs_unhooked =
            (struct cs_unhooked){CS_REAL(pthread_create), CS_REAL(sigaction), cs_signal_entry};
        prepared = true;
    }
    cs_dispositions_take();
    cs_hooks_redirect(CS_HOOKS_PROCESS, true);
}

void cs_os_start_this_thread(void) {
    if (cs_thread_current()) cs_signal_stack_take();
    cs_mask_take(0);
}

void cs_os_stop(void) {
    cs_hooks_redirect(CS_HOOKS_PROCESS, false);
    cs_dispositions_give_back();
    cs_mask_give_back();
    cs_signal_stack_give_back();
}

__attribute__((constructor)) static void on_load(void) {
    int saved = errno;
    cs_hooks_resolve();
    cs_install_for_run();
    if (cs_settings.under_run && cs_python.start) cs_read_commands();
    /* Tracking has to tell new from malloc. The other levels see the malloc that new calls. */
    if (cs_settings.under_run && !cs_heap_has(CS_PROFILES))
        cs_hooks_withdraw_those_without_original();
    errno = saved;
}

/* Returning from main() does not pass through the exit hooks. */
__attribute__((destructor)) static void on_unload(void) {
    cs_heap_before_death();
    cs_dump_await_end();
}
