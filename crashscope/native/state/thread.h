/* What the library keeps for each of the program's threads. */
#pragma once

#include "base/base.h"

enum { CS_RING_SIZE = 30 << 10 }; /* room for a struct cs_recent, as heap/recent/recent.h asserts */

/* It is never unmapped, but passes to a later thread. So a dump can read all of them with no lock,
 * and the last records of a finished thread stay for a while. */
struct cs_thread {
    struct cs_thread *next, *next_free;
    uint32_t id;              /* 0 while no thread has this */
    struct cs_tracer *tracer; /* its last whole stack; NULL until it is tracked */
    struct {
        void *(*function)(void *);
        void *argument;
        uint64_t blocked_faults;
    } start; /* what pthread_create() was given, until the thread has begun */
};

/* Whose work a thread is doing, which tells a hook what a call that reaches it is part of. This is
 * the library's only guard against re-entry. */
enum cs_activity {
    CS_IN_PROGRAM,
    CS_IN_PYTHON_ALLOCATOR, /* its calls of malloc() count as the program's; its mappings do not */
    CS_IN_LIBRARY,          /* our own: nothing is recorded, and a new block has no stack */
    CS_IN_ALLOCATOR,        /* a call is part of one that a hook has seen, and is passed on */
    /* The same for the next call of the C allocator only, which then ends it. An operator new may
     * throw, and so nothing can be counted on to happen after it. */
    CS_IN_OPERATOR,
};

/* One variable, since on some systems each costs a call to find. */
extern CS_THREAD_LOCAL struct cs_local {
    struct cs_thread *thread; /* NULL until the thread is entered, and once it is ending */
    size_t sample_countdown;  /* see heap/sample/sampler.h */
    enum cs_activity activity;
    uint16_t leaks_ignored; /* how many calls of __lsan_disable() are in force */
    bool adoption_barred; /* while adoption would recurse, and for good once the thread is ending */
} cs_local;

/* Returns the activity to go back to. The fences are for the thread's own signal handlers. */
CS_INLINE enum cs_activity cs_activity_begin(enum cs_activity activity) {
    enum cs_activity before = cs_local.activity;
    cs_local.activity = activity;
    atomic_signal_fence(memory_order_seq_cst);
    return before;
}

CS_INLINE void cs_activity_end(enum cs_activity before) {
    atomic_signal_fence(memory_order_seq_cst);
    cs_local.activity = before;
}

CS_INLINE bool cs_works_for_program(void) {
    return cs_local.activity == CS_IN_PROGRAM || cs_local.activity == CS_IN_PYTHON_ALLOCATOR;
}

/* Whether the program has ever had a second thread. */
extern atomic_bool cs_several_threads __attribute__((visibility("hidden")));

/* Call it first. `on_entry` runs on each thread as it is entered, and must see to it that
 * cs_thread_leave() is called at the thread's end. */
void cs_threads_start(void (*on_entry)(struct cs_thread *thread));

/* The head of the list of all that were ever made, the free ones included. */
struct cs_thread *cs_threads_all(void);
void cs_threads_fetch(void); /* see state/published.h */

/* For a thread about to start; NULL if memory is exhausted. */
struct cs_thread *cs_thread_reserve(void);
void cs_thread_unreserve(struct cs_thread *thread);

void cs_thread_enter(struct cs_thread *thread);
void cs_thread_leave(void);

/* Enters a thread whose start we did not see. NULL if it is ending or memory is exhausted. */
struct cs_thread *cs_thread_adopt(void);

CS_INLINE struct cs_thread *cs_thread_current(void) {
    return CS_LIKELY(cs_local.thread) ? cs_local.thread : cs_thread_adopt();
}

/* A thread's memory is its signal stack, then the structure, then its ring. */
enum { CS_THREAD_HEAD_SIZE = 128 };

CS_INLINE char *cs_thread_signal_stack(struct cs_thread *thread) {
    return (char *)thread - CS_SIGNAL_STACK_SIZE;
}

/* The thread's ring, zeroed at first. It is at a fixed offset, because loading a pointer to it
 * makes a hook a tenth slower. */
CS_INLINE struct cs_recent *cs_recent_of(struct cs_thread *thread) {
    return (struct cs_recent *)((char *)thread + CS_THREAD_HEAD_SIZE);
}

CS_INLINE char *cs_thread_memory_end(struct cs_thread *thread) {
    return (char *)thread + CS_THREAD_HEAD_SIZE + CS_RING_SIZE;
}
