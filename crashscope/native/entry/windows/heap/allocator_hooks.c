/* The C runtimes keep their blocks in the system's heaps, and we hook their calls of those. That
 * sees every block: also those that a runtime allocates for its caller, and those allocated through
 * a pointer to malloc. The program's own calls count if they use the process's heap, as static
 * runtimes and Rust do; another heap may be destroyed with all its blocks. */
#include "entry/system.h"
#include "entry/windows/heap/hooking.h"

static bool is_watched(void) { return cs_heap_has(CS_RECORDS_RECENT) && cs_has_thread_locals(); }

#define HEAP_CALL(operation, function, ...)                                                        \
    CS_CALL_FROM(cs_above_runtime(caller), operation, CS_LEAF, false, function, (uintptr_t)heap,   \
                 __VA_ARGS__)

/* The heap's functions set the thread's last error only where a free or a resize fails. */
static void *allocate(HANDLE heap, DWORD flags, SIZE_T size, struct cs_caller caller) {
    DWORD error = *cs_last_error();
    enum cs_operation operation = flags & HEAP_ZERO_MEMORY ? CS_CALLOC : CS_MALLOC;
    void *block =
        cs_on_allocate(HEAP_CALL(operation, HeapAlloc, flags, size), size, CS_USUAL_ALIGNMENT);
    *cs_last_error() = error;
    return block;
}

static BOOL release(HANDLE heap, DWORD flags, void *block, struct cs_caller caller) {
    DWORD error = *cs_last_error();
    BOOL done = (BOOL)(uintptr_t)cs_on_release(
        HEAP_CALL(CS_FREE, HeapFree, flags, (uintptr_t)block), block);
    if (done) *cs_last_error() = error;
    return done;
}

/* An exception from inside the heap would leave the old block out of our table. */
static void *reallocate(HANDLE heap, DWORD flags, void *old, SIZE_T size, struct cs_caller caller) {
    DWORD error = *cs_last_error(), quiet_flags = flags & ~(DWORD)HEAP_GENERATE_EXCEPTIONS;
    void *block = cs_on_resize(
        HEAP_CALL(CS_REALLOC, HeapReAlloc, quiet_flags, (uintptr_t)old, size), old, size);
    if (!block && flags & HEAP_GENERATE_EXCEPTIONS) RaiseException(STATUS_NO_MEMORY, 0, 0, NULL);
    if (block) *cs_last_error() = error;
    return block;
}

#define HOOK(importers, type, name, ...)                                                           \
    CS_HOOK(CS_HOOKS_HEAP, importers, CS_KERNEL, #name, type, name##_##importers, __VA_ARGS__)

#define HOOK_HEAP(importers, counts)                                                               \
    HOOK(importers, void *, HeapAlloc, HANDLE heap, DWORD flags, SIZE_T size) {                    \
        return (counts) && is_watched() ? allocate(heap, flags, size, CS_CALLER())                 \
                                        : HeapAlloc(heap, flags, size);                            \
    }                                                                                              \
    HOOK(importers, BOOL, HeapFree, HANDLE heap, DWORD flags, void *block) {                       \
        return (counts) && is_watched() ? release(heap, flags, block, CS_CALLER())                 \
                                        : HeapFree(heap, flags, block);                            \
    }                                                                                              \
    HOOK(importers, void *, HeapReAlloc, HANDLE heap, DWORD flags, void *old, SIZE_T size) {       \
        return (counts) && is_watched() ? reallocate(heap, flags, old, size, CS_CALLER())          \
                                        : HeapReAlloc(heap, flags, old, size);                     \
    }

HOOK_HEAP(CS_FROM_RUNTIMES, true)
HOOK_HEAP(CS_FROM_PROGRAM, heap == GetProcessHeap())

/* A runtime keeps its table of exit handlers behind an encoded pointer, so it would seem lost. */
#define HOOK_REGISTRATION(which, library, name)                                                    \
    CS_HOOK(CS_HOOKS_HEAP, CS_FROM_PROGRAM, library, #name, uintptr_t, name##_##which,             \
            void *first, void *second, void *third) {                                              \
        enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);                                \
        uintptr_t result = real_##name##_##which(first, second, third);                            \
        cs_activity_end(before);                                                                   \
        return result;                                                                             \
    }

HOOK_REGISTRATION(CS_MSVCRT, "msvcrt.dll", _onexit)
HOOK_REGISTRATION(CS_MSVCRT, "msvcrt.dll", __dllonexit)
HOOK_REGISTRATION(CS_UCRT, "ucrtbase.dll", _crt_atexit)
HOOK_REGISTRATION(CS_UCRT, "ucrtbase.dll", _crt_at_quick_exit)
HOOK_REGISTRATION(CS_UCRT, "ucrtbase.dll", _register_onexit_function)

/* Imports that were rewritten stay so. */
void cs_os_hook_allocator(bool on) {
    if (on) cs_hooks_redirect(CS_HOOKS_HEAP);
}

/* No level that checks can be had here. */
void cs_os_hook_for_checking(void) {}

void cs_os_hook_for_tracking(bool on) {
    if (on) cs_hooks_redirect(CS_HOOKS_RESOURCES);
}
