/* The C runtimes keep their blocks in the system's heaps, and we hook their calls of those. That
 * sees every block: also those that a runtime allocates for its caller, and those allocated through
 * a pointer to malloc. The program's own calls count if they use the process's heap, as static
 * runtimes and Rust do; another heap may be destroyed with all its blocks. */
#include "entry/windows/heap/hooking.h"
#include "heap/tables/blocks.h"

static bool is_watched(void) {
    if (cs_settings.heap == CRASHSCOPE_HEAP_OFF || !cs_has_thread_locals()) return false;
    struct cs_thread *thread = cs_thread_current();
    if (!thread || !thread->in_operator) return true;
    thread->in_operator = false;
    return false;
}

static struct cs_recent_record *record(const struct cs_call *call, void *block, size_t size) {
    struct cs_thread *thread = cs_watched_thread();
    return thread ? cs_recent_add(thread, call->operation, (uintptr_t)block, size, &call->caller)
                  : NULL;
}

static void *allocate(HANDLE heap, DWORD flags, SIZE_T size, struct cs_caller caller) {
    void *block = HeapAlloc(heap, flags, size);
    DWORD error = *cs_last_error();
    struct cs_call call = {cs_above_runtime(caller),
                           flags & HEAP_ZERO_MEMORY ? CS_CALLOC : CS_MALLOC};
    if (CS_UNLIKELY(cs_tracking()))
        cs_track_block(block, size, &call);
    else
        record(&call, block, size);
    *cs_last_error() = error;
    return block;
}

/* A block from before tracking began, or from a library of the system. */
static bool is_unseen_block(HANDLE heap, void *block) {
    return cs_blocks_find((uintptr_t)block).state != CS_BLOCK_LIVE && HeapValidate(heap, 0, block);
}

static BOOL release(HANDLE heap, DWORD flags, void *block, struct cs_caller caller) {
    if (!block) return HeapFree(heap, flags, block);
    DWORD error = *cs_last_error();
    struct cs_call call = {cs_above_runtime(caller), CS_FREE};
    if (CS_UNLIKELY(cs_tracking()) && !is_unseen_block(heap, block))
        cs_track_release(block, &call);
    else
        record(&call, block, 0);
    *cs_last_error() = error;
    return HeapFree(heap, flags, block);
}

static CS_THREAD_LOCAL struct {
    HANDLE heap;
    DWORD flags;
} resizing;

static void *resize(void *block, size_t size) {
    return HeapReAlloc(resizing.heap, resizing.flags, block, size);
}

static void *reallocate(HANDLE heap, DWORD flags, void *old, SIZE_T size, struct cs_caller caller) {
    DWORD error = *cs_last_error();
    struct cs_call call = {cs_above_runtime(caller), CS_REALLOC};
    resizing.heap = heap;
    resizing.flags = flags & ~(DWORD)HEAP_GENERATE_EXCEPTIONS;
    void *block;
    if (CS_LIKELY(!cs_tracking())) {
        struct cs_recent_record *recorded = record(&call, old, size);
        if (recorded) recorded->old_address = (uintptr_t)old;
        block = resize(old, size);
        if (recorded) {
            recorded->address = (uintptr_t)block;
            recorded->time = cs_recent_time(cs_recent_of(cs_this_thread));
        }
    } else if (!old || is_unseen_block(heap, old)) {
        block = cs_track_block(resize(old, size), size, &call);
    } else {
        block = cs_track_reallocate(old, size, resize, &call);
    }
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

HOOK_HEAP(CS_IN_RUNTIMES, true)
HOOK_HEAP(CS_IN_PROGRAM, heap == GetProcessHeap())

/* A runtime keeps its table of exit handlers behind an encoded pointer, so it would seem lost. */
#define HOOK_REGISTRATION(which, library, name)                                                    \
    CS_HOOK(CS_HOOKS_HEAP, CS_IN_PROGRAM, library, #name, uintptr_t, name##_##which, void *first,  \
            void *second, void *third) {                                                           \
        struct cs_thread *thread = cs_watched_thread();                                            \
        if (thread) thread->busy = true;                                                           \
        uintptr_t result = real_##name##_##which(first, second, third);                            \
        if (thread) thread->busy = false;                                                          \
        return result;                                                                             \
    }

HOOK_REGISTRATION(CS_MSVCRT, "msvcrt.dll", _onexit)
HOOK_REGISTRATION(CS_MSVCRT, "msvcrt.dll", __dllonexit)
HOOK_REGISTRATION(CS_UCRT, "ucrtbase.dll", _crt_atexit)
HOOK_REGISTRATION(CS_UCRT, "ucrtbase.dll", _crt_at_quick_exit)
HOOK_REGISTRATION(CS_UCRT, "ucrtbase.dll", _register_onexit_function)
