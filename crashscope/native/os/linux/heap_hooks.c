/* The C allocator's entry points. A release is recorded before it is made, as it may abort, and
 * another thread may be given the address at once. */
#include "os/linux/heap_hooks.h"
#include "heap/hooking.h"

#define HOOK_ALLOCATION(name, operation, size, arguments, ...)                                     \
    CS_HOOK(CS_HOOKS_HEAP, void *, name, __VA_ARGS__) {                                            \
        void *block = CS_REAL(name) arguments;                                                     \
        CS_RECORD(operation, block, size);                                                         \
        return block;                                                                              \
    }

static size_t product(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

HOOK_ALLOCATION(malloc, CS_MALLOC, size, (size), size_t size)
HOOK_ALLOCATION(calloc, CS_CALLOC, product(count, size), (count, size), size_t count, size_t size)
HOOK_ALLOCATION(memalign, CS_MEMALIGN, size, (alignment, size), size_t alignment, size_t size)
HOOK_ALLOCATION(aligned_alloc, CS_MEMALIGN, size, (alignment, size), size_t alignment, size_t size)
HOOK_ALLOCATION(valloc, CS_MEMALIGN, size, (size), size_t size)
HOOK_ALLOCATION(pvalloc, CS_MEMALIGN, size, (size), size_t size)

CS_HOOK(CS_HOOKS_HEAP, int, posix_memalign, void **block, size_t alignment, size_t size) {
    int error = CS_REAL(posix_memalign)(block, alignment, size);
    CS_RECORD(CS_MEMALIGN, error ? NULL : *block, size);
    return error;
}

CS_HOOK(CS_HOOKS_HEAP, void *, realloc, void *old, size_t size) {
    struct cs_thread *thread = cs_recording_thread();
    if (!thread) return CS_REAL(realloc)(old, size);
    bool releases = old && !size;
    struct cs_recent_record *record =
        cs_recent_add(thread, releases ? CS_FREE : CS_REALLOC, (uintptr_t)old, size, &CS_CALLER());
    record->old_address = (uintptr_t)old;
    /* Some allocators call their own malloc and free for this. */
    thread->busy = true;
    void *block = CS_REAL(realloc)(old, size);
    thread->busy = false;
    if (!releases) {
        record->address = (uintptr_t)block;
        record->time = cs_recent_time(cs_recent_of(thread));
    }
    return block;
}

CS_HOOK(CS_HOOKS_HEAP, void, free, void *block) {
    if (block) CS_RECORD(CS_FREE, block, 0);
    CS_REAL(free)(block);
}

CS_HOOK(CS_HOOKS_HEAP, int, munmap, void *start, size_t size) {
    CS_RECORD(CS_MUNMAP, start, size);
    return CS_REAL(munmap)(start, size);
}
