/* The library's memory for one thread. It is never unmapped: it passes to a later thread, so a dump
 * can read all of it with no lock, and the last records of a finished thread stay for a while. */
#pragma once

#include "base/base.h"

enum { CS_THREAD_HEAP_SIZE = 32 << 10 };

struct cs_thread {
    struct cs_thread *next, *next_free;
    uint32_t id;      /* 0 while no thread has this */
    bool busy;        /* inside the library: hooks pass calls through */
    bool in_operator; /* the next malloc or free is the work of operator new or delete */
    struct {
        void *(*function)(void *);
        void *argument;
        uint64_t blocked_faults;
    } start;
    _Alignas(64) unsigned char heap[CS_THREAD_HEAP_SIZE]; /* laid out by heap/ */
};

extern CS_THREAD_LOCAL struct cs_thread *cs_this_thread;
extern atomic_bool cs_several_threads;

/* The first of all that were ever made. */
struct cs_thread *cs_threads_all(void);

/* For a thread about to start; NULL if memory is exhausted. */
struct cs_thread *cs_thread_reserve(void);
void cs_thread_unreserve(struct cs_thread *thread);

void cs_thread_enter(struct cs_thread *thread);
void cs_thread_leave(void);

/* Enters a thread whose start we did not see. NULL if it is ending or memory is exhausted. */
struct cs_thread *cs_thread_adopt(void);

void cs_threads_after_fork(void);

CS_INLINE struct cs_thread *cs_thread_current(void) {
    return CS_LIKELY(cs_this_thread) ? cs_this_thread : cs_thread_adopt();
}

/* Its lowest address; the stack ends where the structure begins. */
CS_INLINE char *cs_thread_signal_stack(struct cs_thread *thread) {
    return (char *)thread - CS_SIGNAL_STACK_SIZE;
}
