/* Handles, which stand in for descriptors, and virtual memory, which stands in for mappings. */
#include "entry/windows/heap/hooking.h"
#include "heap/track/descriptors.h"
#include "heap/track/mappings.h"
#include "heap/windows/handles.h"
#include "monitor/memory_watch.h"

static bool is_tracking(void) { return cs_heap_has(CS_TRACKS) && cs_has_thread_locals(); }

static void opened(uintptr_t handle, const char *type, struct cs_caller caller) {
    if (!is_tracking() || !cs_handle_type(handle)) return;
    DWORD error = *cs_last_error();
    *cs_handle_type(handle) = type;
    caller = cs_above_runtime(caller);
    cs_track_descriptor((int)handle, &caller);
    *cs_last_error() = error;
}

/* None takes more than ten words, and each ignores what it does not take. */
#define HOOK_OPENER(library, name, afterwards)                                                     \
    CS_HOOK(CS_HOOKS_RESOURCES, CS_FROM_PROGRAM | CS_FROM_RUNTIMES, library, #name, uintptr_t,     \
            name, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,    \
            uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j) {                                  \
        uintptr_t result = real_##name(a, b, c, d, e, f, g, h, i, j);                              \
        struct cs_caller caller = CS_CALLER();                                                     \
        afterwards;                                                                                \
        return result;                                                                             \
    }

#define RETURNS(type, name) HOOK_OPENER(CS_KERNEL, name, opened(result, type, caller))
#define RETURNS_SOCKET(name) HOOK_OPENER("ws2_32.dll", name, opened(result, "socket", caller))
#define SUCCEEDED_WITH(name, afterwards) HOOK_OPENER(CS_KERNEL, name, if ((BOOL)result) afterwards)

#define BOTH_FORMS(type, name) RETURNS(type, name##A) RETURNS(type, name##W)

static void opened_both(const uintptr_t *first, const char *first_type, const uintptr_t *second,
                        const char *second_type, struct cs_caller caller) {
    opened(*first, first_type, caller);
    opened(*second, second_type, caller);
}

static void started(uintptr_t information, struct cs_caller caller) {
    const uintptr_t *handles = (const uintptr_t *)information;
    opened_both(handles, "process", handles + 1, "thread", caller);
}

static void duplicated(uintptr_t process, const uintptr_t *copy, struct cs_caller caller) {
    if (copy && (HANDLE)process == GetCurrentProcess()) opened(*copy, "handle", caller);
}

BOTH_FORMS("file", CreateFile)
BOTH_FORMS("file-mapping", CreateFileMapping)
BOTH_FORMS("pipe", CreateNamedPipe)
BOTH_FORMS("event", CreateEvent)
BOTH_FORMS("mutex", CreateMutex)
BOTH_FORMS("semaphore", CreateSemaphore)
RETURNS("thread", CreateThread)
RETURNS("thread", OpenThread)
RETURNS("process", OpenProcess)
RETURNS_SOCKET(socket)
RETURNS_SOCKET(accept)
RETURNS_SOCKET(WSASocketA)
RETURNS_SOCKET(WSASocketW)
SUCCEEDED_WITH(CreatePipe, opened_both((uintptr_t *)a, "pipe", (uintptr_t *)b, "pipe", caller))
SUCCEEDED_WITH(CreateProcessA, started(j, caller))
SUCCEEDED_WITH(CreateProcessW, started(j, caller))
SUCCEEDED_WITH(DuplicateHandle, duplicated(c, (uintptr_t *)d, caller))

#define HOOK_CLOSER(library, name)                                                                 \
    CS_HOOK(CS_HOOKS_RESOURCES, CS_FROM_ALL, library, #name, int, name, uintptr_t handle) {        \
        if (cs_handle_type(handle) && *cs_handle_type(handle)) *cs_handle_type(handle) = NULL;     \
        return real_##name(handle);                                                                \
    }

HOOK_CLOSER(CS_KERNEL, CloseHandle)
HOOK_CLOSER("ws2_32.dll", closesocket)

CS_KERNEL_HOOK(CS_HOOKS_HEAP, CS_FROM_PROGRAM, void *, VirtualAlloc, void *wanted, SIZE_T size,
               DWORD kind, DWORD access) {
    void *start = real_VirtualAlloc(wanted, size, kind, access);
    DWORD error = *cs_last_error();
    if (start && (!wanted || kind & MEM_RESERVE) && is_tracking())
        cs_track_mapping((uintptr_t)start, size, wanted ? CS_MAPPING_PLACED : 0, &CS_CALLER());
    if (start && kind & MEM_COMMIT && cs_has_thread_locals())
        cs_memory_watch_mapping(size, false, CS_CALLER());
    *cs_last_error() = error;
    return start;
}

static size_t size_of_reservation(char *start) {
    MEMORY_BASIC_INFORMATION region;
    size_t size = 0;
    while (VirtualQuery(start + size, &region, sizeof region) && region.State != MEM_FREE &&
           region.AllocationBase == start)
        size += region.RegionSize;
    return size;
}

CS_KERNEL_HOOK(CS_HOOKS_HEAP, CS_FROM_PROGRAM, BOOL, VirtualFree, void *start, SIZE_T size,
               DWORD kind) {
    if (kind & MEM_RELEASE && cs_heap_has(CS_RECORDS_RECENT) && cs_has_thread_locals()) {
        DWORD error = *cs_last_error();
        cs_on_unmap(CS_CALLER(), start, size_of_reservation(start));
        *cs_last_error() = error;
    }
    return real_VirtualFree(start, size, kind);
}
