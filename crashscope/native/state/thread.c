#include "state/thread.h"

#include "os/fork.h"
#include "os/lock.h"
#include "os/os.h"
#include "state/published.h"

_Static_assert(sizeof(struct cs_thread) <= CS_THREAD_HEAD_SIZE, "the structure must fit");

CS_THREAD_LOCAL struct cs_local cs_local;
atomic_bool cs_several_threads;

static void (*entry_listener)(struct cs_thread *thread);
static struct cs_thread *_Atomic all;
static struct cs_thread *first_free;
static size_t free_count;
static cs_lock lock;

void cs_threads_start(void (*on_entry)(struct cs_thread *thread)) { entry_listener = on_entry; }

struct cs_thread *cs_threads_all(void) { return all; }

/* One mapping serves as many threads as there are already, so that they take few of the mappings
 * that the kernel allows a process. */
static struct cs_thread *make_thread(void) {
    enum {
        SLOT_SIZE = CS_SIGNAL_STACK_SIZE + CS_THREAD_HEAD_SIZE + CS_RING_SIZE,
        MOST_SLOTS = 256
    };
    static char *slots;
    static size_t slots_left, made;
    if (!slots_left) {
        size_t count = CS_MAX(CS_MIN(made, (size_t)MOST_SLOTS), (size_t)1);
        if (!(slots = cs_os_map(count * SLOT_SIZE))) return NULL;
        slots_left = count;
    }
    struct cs_thread *thread =
        (struct cs_thread *)(slots + --slots_left * SLOT_SIZE + CS_SIGNAL_STACK_SIZE);
    thread->next = all;
    all = thread;
    if (made++) cs_several_threads = true;
    return thread;
}

struct cs_thread *cs_thread_reserve(void) {
    if (!cs_lock_take(&lock)) return NULL;
    struct cs_thread *thread = first_free;
    if (thread) {
        first_free = thread->next_free;
        free_count--;
    } else {
        thread = make_thread();
    }
    cs_lock_release(&lock);
    return thread;
}

static void put_on_free_list(struct cs_thread *thread) {
    thread->id = 0;
    thread->next_free = first_free;
    first_free = thread;
    free_count++;
}

/* The records of the last few threads to finish are worth keeping. After a burst of threads, the
 * pages of the others go back to the system. */
void cs_thread_unreserve(struct cs_thread *thread) {
    enum { KEPT_WHOLE = 16 };
    cs_lock_take(&lock);
    put_on_free_list(thread);
    struct cs_thread *older = free_count > KEPT_WHOLE ? thread : NULL;
    for (int age = 0; older && age < KEPT_WHOLE; age++) older = older->next_free;
    if (older) {
        cs_os_discard(cs_thread_signal_stack(older), CS_SIGNAL_STACK_SIZE);
        cs_os_discard(cs_recent_of(older), CS_RING_SIZE);
    }
    cs_lock_release(&lock);
}

void cs_thread_enter(struct cs_thread *thread) {
    cs_local.adoption_barred = true;
    thread->id = cs_os_thread_id();
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    cs_local.thread = thread;
    entry_listener(thread);
    cs_activity_end(before);
}

void cs_thread_leave(void) {
    struct cs_thread *thread = cs_local.thread;
    cs_local.thread = NULL;
    cs_thread_unreserve(thread);
}

struct cs_thread *cs_thread_adopt(void) {
    if (cs_local.adoption_barred) return NULL;
    cs_local.adoption_barred = true;
    struct cs_thread *thread = cs_thread_reserve();
    if (thread) cs_thread_enter(thread);
    return thread;
}

static void free_other_threads(void) {
    first_free = NULL;
    free_count = 0;
    for (struct cs_thread *thread = all; thread; thread = thread->next)
        if (thread != cs_local.thread) put_on_free_list(thread);
    if (cs_local.thread) cs_local.thread->id = cs_os_thread_id();
}
CS_AFTER_FORK(free_other_threads);

CS_PUBLISH(threads, all);

void cs_threads_fetch(void) {
    enum { SIZE = CS_THREAD_HEAD_SIZE + CS_RING_SIZE, MOST_THREADS = 4096 };
    CS_FETCH(threads, all);
    all = CS_FETCH_BLOCK(all, SIZE, SIZE);
    struct cs_thread *last = all;
    for (int count = 1; last; count++, last = last->next) {
        struct cs_thread *next =
            count < MOST_THREADS ? CS_FETCH_BLOCK(last->next, SIZE, SIZE) : NULL;
        *last = (struct cs_thread){.next = next};
    }
}
