/* Other threads are suspended to be looked at, which they do not notice. */
#include "target/threads.h"

#include "os/os.h"
#include "state/services.h"
#include "state/windows/own_threads.h"
#include "target/memory.h"
#include "target/windows/images.h"
#include "target/windows/threads.h"

enum { THREAD_NAME = 38 };

static struct listed {
    HANDLE handle;
    bool suspended;
} threads[1 << 14];
static size_t thread_count;

static void suspend(struct listed *thread) {
    thread->suspended = SuspendThread(thread->handle) != (DWORD)-1;
}

static void resume(struct listed *thread) {
    if (thread->suspended) ResumeThread(thread->handle);
    thread->suspended = false;
}

size_t cs_os_list_threads(bool stop) {
    cs_os_release_threads();
    for (HANDLE thread = NULL;
         thread_count < CS_COUNT(threads) && (thread = cs_open_next_thread(thread));) {
        threads[thread_count++] = (struct listed){thread, false};
        if (stop) suspend(&threads[thread_count - 1]);
    }
    /* Suspending only asks; reading the registers waits until it has happened. */
    for (size_t i = 0; stop && i < thread_count; i++)
        GetThreadContext(threads[i].handle, &(CONTEXT){.ContextFlags = CONTEXT_CONTROL});
    return thread_count;
}

bool cs_any_thread_is_suspended(void) {
    for (size_t i = 0; i < thread_count; i++)
        if (threads[i].suspended) return true;
    return false;
}

void cs_os_release_threads(void) {
    for (; thread_count; thread_count--) {
        resume(&threads[thread_count - 1]);
        NtClose(threads[thread_count - 1].handle);
    }
}

static void start_view(HANDLE thread, struct cs_thread_view *view) {
    struct {
        UNICODE_STRING string;
        WCHAR storage[256];
    } name = {.string = {0}};
    NtQueryInformationThread(thread, (THREADINFOCLASS)THREAD_NAME, &name, sizeof name, NULL);
    *view = (struct cs_thread_view){.id = (uint32_t)cs_thread_facts_of(thread).id};
    cs_from_wide(view->name, sizeof view->name, name.string.Buffer, name.string.Length / 2U);
}

/* The stubs of system calls are short, and all start with `mov r10, rcx; mov eax, NUMBER`. */
static bool is_in_system_call(uintptr_t pc) {
    enum { STUB = 0xb8d18b4c, SHORTEST = 8, LONGEST = 32 };
    for (uintptr_t back = SHORTEST; back < LONGEST; back++)
        if (cs_peek32(pc - back) == STUB) return true;
    return false;
}

bool cs_os_view_thread(size_t index, struct cs_thread_view *view,
                       void (*read)(const struct cs_thread_view *view)) {
    struct listed *thread = &threads[index];
    bool was_stopped = thread->suspended;
    if (!was_stopped) suspend(thread);
    if (!thread->suspended) return false;
    start_view(thread->handle, view);
    CONTEXT context = {.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER};
    if (GetThreadContext(thread->handle, &context)) {
        cs_context_read(&context, &view->registers);
        view->state = is_in_system_call(view->registers.pc) ? 'S' : 'R';
    }
    read(view);
    if (!was_stopped) resume(thread);
    return true;
}

void cs_os_view_this_thread(struct cs_thread_view *view) { start_view(GetCurrentThread(), view); }

uint32_t cs_os_thread_id_of(uintptr_t handle) { return (uint32_t)handle; }
