/* The target's threads and their registers, for the thread that holds the dump lock.
 *
 * List them, view each by its index, and then release them. A thread that cannot be reached in time
 * is still viewed, but with no registers. */
#pragma once

#include "arch.h"

/* The sizes of every table that has an item for each thread (see os/spill.h). Few programs have
 * more threads than the first, and those beyond the second are left out. */
enum { CS_USUAL_THREADS = 256, CS_MOST_THREADS = 1 << 14 };

/* What can end a thread's wait, apart from a signal. */
enum cs_waker {
    CS_WAKER_UNKNOWN,
    CS_WAKER_THREAD,  /* only another thread of the process */
    CS_WAKER_OUTSIDE, /* input, or another process, but no timeout */
    CS_WAKER_TIMEOUT, /* a timeout, if nothing else does */
};

/* What is known of a thread at one moment. */
struct cs_thread_view {
    uint32_t id;
    char name[16];
    char state;          /* as ps shows it, or 0 */
    const char *syscall; /* the one that it is blocked in, or NULL */
    uint32_t waits_for;  /* the owner of the mutex that it waits for, or 0 */
    uint32_t joins;      /* the thread whose end it waits for, or 0 */
    uintptr_t futex;     /* the address that it sleeps on, or 0 */
    enum cs_waker waker;
    /* Threads are viewed one after another, but all that have not run since they were listed were
     * blocked at one moment. This is set only once `read` has returned. */
    bool is_asleep;
    struct cs_registers registers; /* none are known if the thread could not be reached */
};

/* Lists the target's threads, other than the caller and our own, and returns how many there are.
 * With `stop` they are halted until they are released, and their system calls may be
 * interrupted. */
size_t cs_os_list_threads(bool stop);

/* Fills in the view of a listed thread, and calls `read` while its stack holds still. If the thread
 * turns out to have moved meanwhile, it does both again. A thread that was not stopped notices
 * nothing. False if the thread has ended. */
bool cs_os_view_thread(size_t index, struct cs_thread_view *view,
                       void (*read)(const struct cs_thread_view *view));

/* Lets every thread run again, even those that were stopped. */
void cs_os_release_threads(void);

/* Fills in only the caller's ID and name. */
void cs_os_view_this_thread(struct cs_thread_view *view);

/* The ID of the thread that the threading library knows by this handle, such as a pthread_t; or
 * 0. */
uint32_t cs_os_thread_id_of(uintptr_t handle);
