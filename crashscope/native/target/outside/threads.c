/* Python lists the threads, and sees to it that each holds still while its stack is read. */
#include "target/threads.h"

#include "target/linux/libc.h"
#include "target/linux/thread_status.h"
#include "target/memory.h"
#include "target/outside/target.h"

struct cs_outside_helpers cs_outside_helpers;

static bool is_busy; /* a thread was running when they were listed, so the GIL may change hands */

/* The thread that got the signal stands where the dumping thread does inside the program. */
static size_t first_other(void) { return cs_outside->signal.name != NULL; }

size_t cs_os_list_threads(bool stop) {
    (void)stop;
    is_busy = false;
    for (size_t i = 0; i < cs_outside->thread_count; i++)
        is_busy |= cs_outside->threads[i].state == 'R';
    return cs_outside->thread_count - first_other();
}

void cs_outside_describe_thread(size_t index, struct cs_thread_view *view) {
    const struct cs_outside_thread *thread = &cs_outside->threads[index];
    struct cs_thread_status status = {.id = thread->id,
                                      .state = thread->state,
                                      .syscall = thread->syscall,
                                      .sp = thread->sp,
                                      .pc = thread->pc};
    cs_copy_string(status.name, thread->name, sizeof status.name);
    memcpy(status.arguments, thread->arguments, sizeof status.arguments);
    cs_describe_thread(&status, view);
    view->is_asleep = thread->is_asleep;
    if (!thread->sp) view->registers.known = 0;
    for (size_t i = 0; i < CS_MIN(thread->register_count, (size_t)CS_REGISTER_COUNT); i++) {
        view->registers.value[i] = thread->registers[i];
        view->registers.known |= 1ULL << i;
    }
}

static bool holds_gil(size_t index) {
    return cs_outside_helpers.holds_gil(cs_outside->threads[index].id);
}

static bool hold(size_t index) {
    const struct cs_outside_thread *thread = &cs_outside->threads[index];
    if (!cs_outside->hold) return true;
    if (is_busy) cs_outside_forget_writable();
    if (!cs_outside->hold(index, holds_gil(index))) return false;
    /* What was read of a thread that has not run since the dump began is still true. */
    if (!thread->is_asleep) cs_outside_forget_writable();
    return true;
}

bool cs_os_view_thread(size_t index, struct cs_thread_view *view,
                       void (*read)(const struct cs_thread_view *view)) {
    index += first_other();
    do {
        if (!hold(index)) return false;
        cs_outside_describe_thread(index, view);
        if (!cs_outside->hold && cs_outside_helpers.is_librarys_thread(&view->registers))
            return false;
        uintptr_t pc = view->registers.pc;
        cs_outside_helpers.leave_our_handler(&view->registers);
        if (view->registers.pc != pc) view->waker = CS_WAKER_UNKNOWN; /* that wait was ours */
        read(view);
    } while (cs_outside->has_moved && cs_outside->has_moved(index, holds_gil(index)));
    return true;
}

void cs_os_view_this_thread(struct cs_thread_view *view) {
    *view = (struct cs_thread_view){.id = 0};
    if (!first_other()) return;
    view->id = cs_outside->threads[0].id;
    cs_copy_string(view->name, cs_outside->threads[0].name, sizeof view->name);
}

bool cs_thread_exists(uint32_t id) {
    for (size_t i = 0; i < cs_outside->thread_count; i++)
        if (cs_outside->threads[i].id == id) return true;
    return false;
}

/* A pthread_t is the address of the C library's descriptor of the thread, which holds its ID. */
static size_t id_offset(void) {
    /* From 2.34 glibc describes the field for debuggers, by its bits, its count and its offset. */
    uintptr_t field = cs_module_symbol(NULL, "_thread_db_pthread_tid");
    if (field) return cs_peek32(field + 2 * sizeof(uint32_t));
    /* The ID follows a header and the links of a list, whose sizes have not changed in years. */
    enum { ON_X86 = CS_CALL_PUSHES };
    if (cs_libc_is_glibc()) return CS_WORD * (ON_X86 && CS_WORD == 8 ? 90 : 26);
    return CS_WORD * (ON_X86 ? 6 : 4);
}

uint32_t cs_os_thread_id_of(uintptr_t handle) {
    uint32_t id = cs_peek32(handle + id_offset());
    return cs_thread_exists(id) ? id : 0;
}
