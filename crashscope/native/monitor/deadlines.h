/* The deadlines that are running. Any thread starts and ends them, and the watchdog's thread asks
 * which are due. Times are by cs_os_monotonic_ms(). */
#pragma once

#include "base/base.h"

struct cs_deadline {
    uint64_t due_ms, limit_ms;
    uintptr_t task; /* the asyncio task or greenlet that it is for, or 0 */
    uint32_t thread;
    /* A task may be late by itself, or because another one never gives the thread back. So the
     * switches of its thread's state are counted `lead_ms` before the end, and again at the end. */
    uint64_t lead_ms; /* 0 once they have been counted */
    uintptr_t thread_state, switches;
    /* For a test's timeout. After the dump the thread is sent `signal`, unless that is 0, and the
     * process is ended if the deadline is still running `grace_ms` later. */
    bool is_fatal;
    int signal;
    uint32_t grace_ms;
    bool is_dumped;
};

/* Returns a handle, or 0 if too many are running. */
uint64_t cs_deadline_add(const struct cs_deadline *deadline);

/* A handle from before a fork is ignored. */
void cs_deadline_remove(uint64_t handle);

/* Calls `visit` for each, under the table's lock. */
void cs_deadlines_each(void (*visit)(struct cs_deadline *deadline, void *state), void *state);
