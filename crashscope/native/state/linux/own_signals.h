/* The signals that the library sends to itself, and what its own threads need of the C library. */
#pragma once

#include <pthread.h>

#include "os/linux/signals.h"

/* The C library's functions as they are without our hooks, and our signal handler. The entry layer
 * fills this in before anything uses it. */
extern struct cs_unhooked {
    int (*pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*sigaction)(int, const struct sigaction *, struct sigaction *);
    void (*our_handler)(int, siginfo_t *, void *);
} cs_unhooked;

/* The fault signals that this thread believes to be blocked. One that is sent to it must wait. */
extern CS_THREAD_LOCAL uint64_t cs_blocked_faults;

bool cs_handler_is_ours(int number);

/* A fault signal that reaches our handler, or 0. These need no signal of their own, which the
 * program might use or block. */
int cs_private_signal(void);

/* Whether this thread is writing a dump. */
bool cs_is_isolated(void);

/* For the handler: deals with a fault or a timer of that thread. Returns whether this was one. */
bool cs_isolation_intercept(int number, const siginfo_t *info);
