/* The start and end of the process, its threads and its libraries. */
#include "entry/system.h"
#include "entry/windows/exceptions/handler.h"
#include "entry/windows/heap/hooking.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/settings.h"
#include "state/thread.h"
#include "target/unloaded.h"

/* What is left of a stack when it overflows: enough for the program's handlers, then ours. */
static void keep_room_for_handlers(void) {
    enum { ROOM = 32 << 10, SMALLEST_STACK = 8 * ROOM };
    uintptr_t bottom = *cs_teb_field(CS_TEB_STACK_BOTTOM), top = *cs_teb_field(CS_TEB_STACK_TOP);
    if (top - bottom < SMALLEST_STACK || !cs_within((uintptr_t)&top, bottom + 2 * ROOM, top) ||
        !SetThreadStackGuarantee(&(ULONG){ROOM}))
        return;
    /* A stack that is committed to its end, as under Wine, has its guard page below that room. */
    if (*cs_teb_field(CS_TEB_STACK_LIMIT) <= bottom + ROOM)
        VirtualProtect((void *)(bottom + ROOM), 1, PAGE_READWRITE | PAGE_GUARD, &(DWORD){0});
}

static void enter_thread(struct cs_thread *thread) {
    (void)thread;
    DWORD error = *cs_last_error();
    keep_room_for_handlers();
    *cs_last_error() = error;
}

static void before_exit(UINT status, struct cs_caller caller) {
    /* A handler that exits with 0 has dealt with the exception. */
    if (status != 0 && cs_settings.installed) cs_dump_exception_under_way(caller);
    cs_dump_await_end();
    cs_heap_exits_from(caller);
}

CS_KERNEL_HOOK(CS_HOOKS_PROCESS, CS_FROM_ALL, void, ExitProcess, UINT status) {
    before_exit(status, CS_CALLER());
    real_ExitProcess(status);
}

CS_KERNEL_HOOK(CS_HOOKS_PROCESS, CS_FROM_ALL, BOOL, TerminateProcess, HANDLE process, UINT status) {
    if (process == GetCurrentProcess()) before_exit(status, CS_CALLER());
    return real_TerminateProcess(process, status);
}

struct notification {
    ULONG flags;
    uintptr_t path, name, start;
};

static void NTAPI on_module(ULONG reason, const struct notification *about, void *unused) {
    enum { LOADED = 1 };
    static struct cs_module_facts facts; /* the loader's lock is held */
    (void)unused;
    struct cs_module module;
    if (!cs_image_read(about->start, about->path, &module)) return;
    DWORD error = *cs_last_error();
    if (reason == LOADED) {
        cs_hooks_module_loaded(&module);
    } else {
        cs_hooks_module_unloaded(&module);
        cs_module_describe(&module, &facts);
        cs_note_unloaded(&facts);
        cs_rules_forget(facts.start, facts.end);
    }
    *cs_last_error() = error;
}

void cs_os_start(void) {
    static void *registration;
    cs_threads_start(enter_thread);
    cs_handlers_take();
    if (!registration) {
        cs_module_pin((uintptr_t)cs_os_start); /* the program keeps pointers to our hooks */
        LdrRegisterDllNotification(0, on_module, NULL, &registration);
    }
    cs_hooks_redirect(CS_HOOKS_PROCESS);
    cs_signals_take();
    cs_invalid_parameters_take();
}

void cs_os_start_this_thread(void) { cs_thread_current(); }

void cs_os_stop(void) {
    cs_invalid_parameters_give_back();
    cs_signals_give_back();
    cs_handlers_give_back();
}

BOOL WINAPI DllMain(HINSTANCE library, DWORD reason, void *reserved) {
    (void)library;
    (void)reserved;
    if (reason == DLL_THREAD_ATTACH && cs_settings.installed) cs_thread_current();
    if (reason == DLL_THREAD_DETACH && cs_local.thread) cs_thread_leave();
    return true;
}
