/* Threads and their stacks. */
#include "target/threads.h"
#include "capture/format/constant_text.h"
#include "capture/format/records.h"
#include "capture/format/stacks.h"
#include "capture/sections/sections.h"
#include "cpython/threading.h"
#include "os/os.h"
#include "os/spill.h"
#include "state/isolation.h"

/* In characters. The thread that crashed matters the most. The others share what room is left, but
 * each gets enough for both ends of its stack. */
enum { OWN_STACK_BUDGET = 16000, LEAST_STACK_BUDGET = 1500, MOST_STACK_BUDGET = 8000 };

static size_t other_threads;
static bool tells_of_waits;

/* Threads that differ from an earlier one only in their ID. */
struct duplicate {
    uint32_t id, like;
};
CS_SPILL_ARRAY(duplicates, struct duplicate, CS_USUAL_THREADS, CS_MOST_THREADS);
static size_t duplicate_count;

void cs_find_threads(const struct cs_trigger *trigger) {
    other_threads = 0;
    tells_of_waits = cs_tells_of_waits(trigger);
    if (trigger->fault || !trigger->request->without_threads)
        other_threads = cs_os_list_threads(trigger->fault);
}

/* -1 if the thread has no Python state, or the interpreter has no GIL. */
static int holds_gil(uint32_t thread_id) {
    uintptr_t state = cs_python_thread_state(thread_id);
    return state && !cs_python.free_threaded ? cs_python_holds_gil(state) : -1;
}

/* What a thread waits for, beyond what any dump says. */
struct wait {
    const char *kind, *waker;
    uint32_t holder, taken; /* the second is a stack */
    bool is_orphaned;
};

static bool write_thread(const struct cs_thread_view *view, uint32_t stack, int gil, bool crashed,
                         const struct wait *wait) {
    if (!stack) return false;
    cs_record("thread");
    cs_field_decimal("id", view->id);
    cs_field_text("name", cs_constant_text(view->name, CS_NAME));
    cs_field_decimal("stack", stack);
    if (crashed) cs_field_decimal("crashed", 1);
    if (gil >= 0) cs_field_decimal("gil", gil);
    cs_field_text("state", (char[]){view->state, '\0'});
    cs_field_text("syscall", view->syscall);
    if (view->waits_for) cs_field_decimal("waits-for", view->waits_for);
    cs_field_text("waker", wait->waker);
    cs_field_text("wait", wait->kind);
    if (wait->holder) cs_field_decimal("holder", wait->holder);
    if (wait->taken) cs_field_decimal("taken", wait->taken);
    if (wait->is_orphaned) cs_field_decimal("orphaned", 1);
    return cs_record_end();
}

static int viewed_gil;
static struct cs_python_wait viewed_wait;

static void read_stack(const struct cs_thread_view *view) {
    struct cs_walk walk = cs_walk_from(&view->registers, CS_BY_CONTEXT);
    viewed_gil = holds_gil(view->id);
    viewed_wait = cs_python_wait_of(view->id, tells_of_waits ? view->futex : 0);
    cs_stack_begin();
    cs_stack_add_walk(view->registers.known ? &walk : NULL, view->id);
}

/* It may write a stack, so the thread's own must have been written. */
static struct wait describe_wait(const struct cs_thread_view *view) {
    static const char *const wakers[] = {[CS_WAKER_THREAD] = "thread",
                                         [CS_WAKER_OUTSIDE] = "outside",
                                         [CS_WAKER_TIMEOUT] = "timeout"};
    if (!tells_of_waits) return (struct wait){.kind = NULL};
    struct wait wait = {viewed_wait.kind, wakers[view->waker], viewed_wait.holder, 0,
                        viewed_wait.is_orphaned};
    if (wait.waker && view->waker != CS_WAKER_TIMEOUT && !view->is_asleep) wait.waker = "lately";
    if (view->joins) {
        wait.kind = "join";
        wait.holder = view->joins;
    }
    if (viewed_wait.code) {
        cs_stack_begin();
        cs_stack_add_code(viewed_wait.code, viewed_wait.line);
        wait.taken = cs_stack_write(LEAST_STACK_BUDGET);
    }
    return wait;
}

static struct own_thread {
    struct cs_walk walk;
    struct cs_thread_view view;
    struct wait wait;
} own;

static void read_own_stack(void *unused) {
    (void)unused;
    cs_stack_add_walk(&own.walk, own.view.id);
}

static void read_own_wait(void *unused) {
    (void)unused;
    viewed_wait = cs_python_wait_of(own.view.id, own.view.futex);
    own.wait = describe_wait(&own.view);
}

void cs_write_this_thread(const struct cs_trigger *trigger) {
    enum { WALK_LIMIT_MS = 3000, WAIT_LIMIT_MS = 500 };
    const struct cs_fault *fault = trigger->fault;
    if (!fault && !trigger->request->caller.pc) return;
    if (fault && fault->is_unprovoked && fault->thread.id)
        own.view = fault->thread;
    else
        cs_os_view_this_thread(&own.view);
    own.walk = fault ? cs_walk_from(&fault->registers, CS_BY_CONTEXT)
                     : cs_walk_from_caller(trigger->request->caller);
    own.wait = (struct wait){.kind = NULL};
    cs_stack_begin();
    /* However the walk ends, the frames that it found are written. */
    cs_os_attempt(read_own_stack, NULL, fault ? WALK_LIMIT_MS : 0);
    uint32_t stack = cs_stack_write(OWN_STACK_BUDGET);
    if (own.view.syscall) cs_os_attempt(read_own_wait, NULL, WAIT_LIMIT_MS);
    write_thread(&own.view, stack, holds_gil(own.view.id), fault, &own.wait);
}

static bool write_other_thread(const struct cs_thread_view *view, size_t threads_left) {
    enum { MOST_SHARERS = 8 }; /* among many threads most are alike, and those take no room */
    size_t share = cs_records_room() / CS_MIN(threads_left, (size_t)MOST_SHARERS);
    uint32_t stack = cs_stack_write(
        CS_MIN(CS_MAX(share, (size_t)LEAST_STACK_BUDGET), (size_t)MOST_STACK_BUDGET));
    struct wait wait = describe_wait(view);
    uintptr_t traits[] = {
        stack,           (uintptr_t)viewed_gil, (uintptr_t)view->state, (uintptr_t)view->syscall,
        view->waits_for, (uintptr_t)wait.kind,  (uintptr_t)wait.waker,  wait.holder,
        wait.taken,      wait.is_orphaned};
    const char *name = cs_constant_text(view->name, CS_NAME);
    uint32_t *first =
        cs_defined(cs_hash_bytes(cs_hash_bytes('t', traits, sizeof traits), name, strlen(name)));
    struct duplicate *duplicate =
        first && *first ? cs_spill_at(&duplicates, duplicate_count) : NULL;
    if (duplicate) {
        *duplicate = (struct duplicate){view->id, *first};
        duplicate_count++;
        return true;
    }
    if (!write_thread(view, stack, viewed_gil, false, &wait)) return false;
    if (first) *first = view->id;
    return true;
}

static bool write_duplicates(void) {
    bool written = true;
    for (size_t first = 0; first < duplicate_count; first++) {
        uint32_t like = ((struct duplicate *)cs_spill_at(&duplicates, first))->like;
        if (!like) continue;
        cs_record("threads");
        cs_field_decimal("like", like);
        cs_field_list("ids");
        for (size_t i = first; i < duplicate_count; i++) {
            struct duplicate *duplicate = cs_spill_at(&duplicates, i);
            if (duplicate->like != like) continue;
            CS_TEXT(id, 16);
            cs_text_add_decimal(&id, duplicate->id);
            written &= cs_list_add(id.data);
            duplicate->like = 0;
        }
        written &= cs_record_end();
    }
    return written;
}

void cs_write_other_threads(const struct cs_trigger *trigger) {
    (void)trigger;
    bool written = true;
    duplicate_count = 0;
    for (size_t i = 0; i < other_threads; i++) {
        struct cs_thread_view view;
        if (cs_os_view_thread(i, &view, read_stack))
            written &= write_other_thread(&view, other_threads - i);
    }
    if (write_duplicates() && written) return;
    CS_TEXT(note, 100);
    CS_TEXT_ADD(&note, "Not all of the ");
    cs_text_add_decimal(&note, (int64_t)other_threads);
    CS_TEXT_ADD(&note, " other threads fit in the dump.");
    cs_note(note.data);
}
