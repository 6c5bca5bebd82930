#include "cpython/threading.h"

#include "cpython/objects.h"
#include "cpython/threads.h"
#include "cpython/with_blocks.h"
#include "os/spill.h"
#include "target/threads.h"

static const struct cs_python_layout *const layout = &cs_python.layout;

/* The `threading.Thread` of each live thread. */
struct thread_object {
    uint32_t id;
    uintptr_t name;
    uintptr_t joined; /* the primitive that join() waits on, or from 3.13 the record around it */
};
CS_SPILL_ARRAY(objects, struct thread_object, CS_USUAL_THREADS, CS_MOST_THREADS);
static size_t object_count;
static bool are_listed;

/* Many threads may wait for one lock, and the search for its holder reads every stack. */
static struct {
    uintptr_t lock;
    struct cs_python_wait wait;
} last_search;

void cs_python_forget_thread_objects(void) {
    are_listed = false;
    last_search.lock = 0;
}

static uint32_t thread_with_ident(uintptr_t number) {
    int64_t ident;
    return cs_python_int(number, &ident) ? cs_python_thread_with_handle((uintptr_t)ident) : 0;
}

static uintptr_t first_field(uintptr_t object) {
    return object ? cs_peek(object + layout->object_size) : 0;
}

static void list_objects(void) {
    if (are_listed) return;
    are_listed = true;
    object_count = 0;
    const char *joined = layout->minor < 13    ? "_tstate_lock"
                         : layout->minor == 13 ? "_handle"
                                               : "_os_thread_handle";
    uintptr_t active = cs_python_global("threading", "_active");
    for (struct cs_python_entry entry = {0}; cs_python_next_item(active, &entry);) {
        struct thread_object *object = cs_spill_at(&objects, object_count);
        if (!object) return;
        *object = (struct thread_object){thread_with_ident(entry.key),
                                         cs_python_attribute(entry.value, "_name"),
                                         first_field(cs_python_attribute(entry.value, joined))};
        object_count += object->id != 0;
    }
}

uintptr_t cs_python_thread_name(uint32_t thread_id) {
    list_objects();
    for (size_t i = 0; i < object_count; i++) {
        const struct thread_object *object = cs_spill_at(&objects, i);
        if (object->id == thread_id) return object->name;
    }
    return 0;
}

size_t cs_python_count_gone_threads(void) {
    uintptr_t references = cs_python_attribute(cs_python_global("threading", "_dangling"), "data");
    size_t count = 0;
    for (struct cs_python_entry entry = {0}; cs_python_next_item(references, &entry);) {
        uintptr_t ident = cs_python_attribute(first_field(entry.value), "_ident");
        count += cs_python_kind(ident) == CS_PYTHON_INT && !thread_with_ident(ident);
    }
    return count;
}

/* An older lock is a semaphore, and its futex is its start. A newer one is a byte, for which a
 * thread sleeps on a semaphore of its own, with the byte's address just before that. */
static uintptr_t parked_on(uintptr_t futex) {
    return layout->minor >= 13 ? cs_peek(futex - CS_WORD) : 0;
}

static uint32_t joined_thread(uintptr_t futex) {
    enum { HANDLE_SIZE = 72 };
    list_objects();
    for (size_t i = 0; i < object_count; i++) {
        const struct thread_object *object = cs_spill_at(&objects, i);
        uintptr_t start = object->joined;
        if (start && (start == futex || cs_within(parked_on(futex), start, start + HANDLE_SIZE)))
            return object->id;
    }
    return 0;
}

static bool is_reentrant(uintptr_t lock) { return cs_python_is_a(lock, "_thread.RLock"); }

/* The lock is among the operands of the call that blocks. Some of those slots are stale, so only
 * the one that agrees with the kernel counts. */
static uintptr_t awaited_lock(const struct cs_python_frame *frame, uintptr_t futex) {
    struct cs_slot_range slots = cs_python_working_slots(frame);
    for (size_t slot = slots.first; slot < slots.end; slot++) {
        uintptr_t lock = cs_python_receiver(cs_python_frame_slot(frame->address, slot));
        if (!cs_python_is_a(lock, "_thread.lock") && !is_reentrant(lock)) continue;
        uintptr_t byte = parked_on(futex);
        if (first_field(lock) == futex || lock + layout->object_size == byte) return lock;
    }
    return 0;
}

static bool find_block(uintptr_t state, uintptr_t lock, struct cs_python_wait *wait) {
    for (struct cs_python_walk walk = cs_python_walk_from(state); cs_python_walk_step(&walk);) {
        if (!cs_python_frame_is_real(&walk.frame)) continue;
        if (cs_python_gives_up(&walk.frame, lock)) return false;
        uint32_t line = cs_python_with_line(&walk.frame, lock);
        if (!line) continue;
        wait->code = walk.frame.code;
        wait->line = line;
        return true;
    }
    return false;
}

/* Two threads can be in such blocks only if one has released the lock by hand. */
static struct cs_python_wait wait_for_plain_lock(uintptr_t lock) {
    if (last_search.lock == lock) return last_search.wait;
    struct cs_python_wait wait = {.kind = "lock"};
    size_t holders = 0;
    uintptr_t state;
    for (size_t i = 0; (state = cs_python_listed_thread(i)); i++) {
        if (!find_block(state, lock, &wait)) continue;
        wait.holder = cs_python_thread_with_handle(cs_python_thread_handle(state));
        holders++;
    }
    last_search.lock = lock;
    return last_search.wait = holders == 1 ? wait : (struct cs_python_wait){.kind = "lock"};
}

static struct cs_python_wait wait_for_reentrant_lock(uintptr_t lock) {
    uintptr_t owner = (unsigned long)cs_peek(lock + layout->object_size + CS_WORD);
    struct cs_python_wait wait = {.kind = "rlock", .holder = cs_python_thread_with_handle(owner)};
    wait.is_orphaned = owner && !wait.holder;
    if (wait.holder) find_block(cs_python_thread_state(wait.holder), lock, &wait);
    return wait;
}

static struct cs_python_wait wait_for_import(uintptr_t module_lock) {
    uintptr_t owner = cs_python_attribute(module_lock, "owner");
    struct cs_python_wait wait = {.kind = "import", .holder = thread_with_ident(owner)};
    wait.is_orphaned = cs_python_kind(owner) == CS_PYTHON_INT && !wait.holder;
    return wait;
}

struct cs_python_wait cs_python_wait_of(uint32_t thread_id, uintptr_t futex) {
    struct cs_python_wait none = {.kind = NULL};
    uintptr_t state = futex ? cs_python_thread_state(thread_id) : 0;
    struct cs_python_walk walk = cs_python_walk_from(state);
    if (!cs_python_walk_step(&walk) || !cs_python_frame_is_real(&walk.frame)) return none;
    uint32_t joined = joined_thread(futex);
    if (joined) return (struct cs_python_wait){.kind = "join", .holder = joined};
    uintptr_t lock = awaited_lock(&walk.frame, futex);
    if (!lock) return none;
    if (is_reentrant(lock)) return wait_for_reentrant_lock(lock);
    /* These two make a lock only to sleep on it, and no thread holds that. */
    uintptr_t self = cs_python_local(walk.frame.address, "self");
    if (cs_python_is_a(self, "Condition") && cs_python_local(walk.frame.address, "waiter") == lock)
        return none;
    if (cs_python_is_a(self, "_ModuleLock") && cs_python_attribute(self, "wakeup") == lock)
        return wait_for_import(self);
    return wait_for_plain_lock(lock);
}
