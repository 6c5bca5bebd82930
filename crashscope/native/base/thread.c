#include "base/thread.h"

#include "base/lock.h"

CS_THREAD_LOCAL struct cs_thread *cs_this_thread;
atomic_bool cs_several_threads;

/* Set while adoption would recurse, and for good once the thread is ending. */
static CS_THREAD_LOCAL bool adoption_barred;

static struct cs_thread *_Atomic all;
static struct cs_thread *first_free;
static cs_lock lock;

struct cs_thread *cs_threads_all(void) { return all; }

struct cs_thread *cs_thread_reserve(void) {
    cs_lock_take(&lock);
    struct cs_thread *thread = first_free;
    if (thread) first_free = thread->next_free;
    cs_lock_release(&lock);
    if (thread) return thread;

    char *memory = cs_os_map_stack(CS_SIGNAL_STACK_SIZE + sizeof *thread);
    if (!memory) return NULL;
    thread = (struct cs_thread *)(memory + CS_SIGNAL_STACK_SIZE);
    thread->next = all;
    while (!atomic_compare_exchange_weak(&all, &thread->next, thread)) {}
    if (thread->next) cs_several_threads = true;
    return thread;
}

void cs_thread_unreserve(struct cs_thread *thread) {
    thread->id = 0;
    thread->busy = thread->in_operator = false;
    cs_lock_take(&lock);
    thread->next_free = first_free;
    first_free = thread;
    cs_lock_release(&lock);
}

void cs_thread_enter(struct cs_thread *thread) {
    adoption_barred = true;
    thread->id = cs_os_thread_id();
    thread->busy = true;
    cs_this_thread = thread;
    cs_os_thread_entered(thread);
    thread->busy = false;
}

void cs_thread_leave(void) {
    struct cs_thread *thread = cs_this_thread;
    cs_this_thread = NULL;
    cs_thread_unreserve(thread);
}

struct cs_thread *cs_thread_adopt(void) {
    if (adoption_barred) return NULL;
    adoption_barred = true;
    struct cs_thread *thread = cs_thread_reserve();
    if (thread) cs_thread_enter(thread);
    return thread;
}

void cs_threads_after_fork(void) {
    cs_lock_release(&lock);
    first_free = NULL;
    for (struct cs_thread *thread = all; thread; thread = thread->next)
        if (thread != cs_this_thread) cs_thread_unreserve(thread);
    if (cs_this_thread) cs_this_thread->id = cs_os_thread_id();
}
