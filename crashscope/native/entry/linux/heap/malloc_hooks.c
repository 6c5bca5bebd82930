/* The C allocator's entry points. A release is recorded before it is made, as it may abort, and
 * another thread may be given the address at once. */
#include "entry/linux/heap/malloc_hooks.h"

#include <unistd.h>

#include "heap/allocation.h"
#include "heap/track/resources.h"

/* malloc() is the one function that no allocator builds on another hooked one. */
CS_NOINLINE void *cs_tracked_malloc(size_t size, const struct cs_call *call) {
    void *block =
        cs_tracking() == CS_TRACKING_CHECK ? cs_track_checked(size, 0, false, call) : NULL;
    return block ? block : cs_track_block(CS_REAL(malloc)(size), size, call);
}

CS_HOOK(CS_HOOKS_HEAP, void *, malloc, size_t size) {
    if (CS_UNLIKELY(cs_tracking())) return cs_tracked_malloc(size, &CS_CALL(CS_MALLOC));
    void *block = CS_REAL(malloc)(size);
    CS_RECORD(CS_MALLOC, block, size);
    return block;
}

/* An alignment that is no power of two is left to the allocator, to round up or refuse. */
#define TRACKED(call, size, alignment, real_call)                                                  \
    ({                                                                                             \
        bool zeroed = (call)->operation == CS_CALLOC, nested = cs_inside_allocator;                \
        void *checked = cs_tracking() == CS_TRACKING_CHECK && (alignment)                          \
                            ? cs_track_checked(size, alignment, zeroed, call)                      \
                            : NULL;                                                                \
        cs_inside_allocator = true;                                                                \
        void *plain = checked ? NULL : (real_call);                                                \
        cs_inside_allocator = nested;                                                              \
        checked ? checked : cs_track_block(plain, size, call);                                     \
    })

/* musl builds these on malloc() and aligned_alloc(), which must not be recorded as well. */
#define RECORDED(operation, size, real_call)                                                       \
    ({                                                                                             \
        struct cs_thread *thread = cs_recording_thread();                                          \
        if (thread) thread->busy = true;                                                           \
        void *made = (real_call);                                                                  \
        if (thread) cs_recent_add(thread, operation, (uintptr_t)made, size, &CS_CALLER());         \
        made;                                                                                      \
    })

#define UNWRAP(...) __VA_ARGS__

#define HOOK_ALLOCATION(name, operation, size, alignment, arguments, ...)                          \
    extern void *(*cs_real_##name)(__VA_ARGS__);                                                   \
    CS_NOINLINE void *cs_tracked_##name(__VA_ARGS__, const struct cs_call *call) {                 \
        if (operation == CS_CALLOC && cs_module_holds(&cs_loader, call->caller.pc))                \
            cs_operators_notice_load();                                                            \
        return TRACKED(call, size, alignment, CS_REAL(name) arguments);                            \
    }                                                                                              \
    CS_HOOK(CS_HOOKS_HEAP, void *, name, __VA_ARGS__) {                                            \
        if (CS_UNLIKELY(cs_tracking()))                                                            \
            return cs_tracked_##name(UNWRAP arguments, &CS_CALL(operation));                       \
        return RECORDED(operation, size, CS_REAL(name) arguments);                                 \
    }

static size_t whole_pages(size_t size) {
    size_t page = cs_os_page_size();
    return size > SIZE_MAX - page ? SIZE_MAX : (size + page - 1) & -page;
}

HOOK_ALLOCATION(calloc, CS_CALLOC, cs_product(count, size), CS_WORD, (count, size), size_t count,
                size_t size)
HOOK_ALLOCATION(memalign, CS_MEMALIGN, size, alignment, (alignment, size), size_t alignment,
                size_t size)
HOOK_ALLOCATION(aligned_alloc, CS_MEMALIGN, size, alignment, (alignment, size), size_t alignment,
                size_t size)
HOOK_ALLOCATION(valloc, CS_MEMALIGN, size, cs_os_page_size(), (size), size_t size)
HOOK_ALLOCATION(pvalloc, CS_MEMALIGN, whole_pages(size), cs_os_page_size(), (size), size_t size)

CS_HOOK(CS_HOOKS_HEAP, int, posix_memalign, void **block, size_t alignment, size_t size) {
    int error = 0;
    if (CS_UNLIKELY(cs_tracking())) {
        struct cs_call call = CS_CALL(CS_MEMALIGN);
        void *tracked =
            TRACKED(&call, size, alignment < CS_WORD ? 0 : alignment,
                    (error = CS_REAL(posix_memalign)(block, alignment, size)) ? NULL : *block);
        if (!error) *block = tracked;
        return error;
    }
    RECORDED(CS_MEMALIGN, size,
             (error = CS_REAL(posix_memalign)(block, alignment, size)) ? NULL : *block);
    return error;
}

CS_NOINLINE void *cs_tracked_realloc(void *old, size_t size, struct cs_call *call) {
    if (size || !old) return cs_track_reallocate(old, size, CS_REAL(realloc), call);
    call->operation = CS_FREE;
    if (!cs_track_release(old, call)) return NULL;
    /* Some allocators give a smallest block for this. */
    call->operation = CS_REALLOC;
    bool nested = cs_inside_allocator;
    cs_inside_allocator = true;
    void *block = CS_REAL(realloc)(old, 0);
    cs_inside_allocator = nested;
    return block ? cs_track_block(block, 0, call) : NULL;
}

CS_HOOK(CS_HOOKS_HEAP, void *, realloc, void *old, size_t size) {
    if (CS_UNLIKELY(cs_tracking())) return cs_tracked_realloc(old, size, &CS_CALL(CS_REALLOC));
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
    if (CS_UNLIKELY(cs_tracking())) {
        if (block && !cs_track_release(block, &CS_CALL(CS_FREE))) return;
    } else if (block) {
        CS_RECORD(CS_FREE, block, 0);
    }
    CS_REAL(free)(block);
}

/* A program may use all the room that the allocator admits to, and a scan must then read it all. */
CS_HOOK(CS_HOOKS_RESOURCES, size_t, malloc_usable_size, void *block) {
    size_t size;
    if (block && cs_tracking() && !cs_inside_allocator && cs_track_exact_size(block, &size))
        return size;
    size = CS_REAL(malloc_usable_size)(block);
    if (block && cs_tracking() && !cs_inside_allocator) cs_track_set_size(block, size);
    return size;
}

CS_HOOK(CS_HOOKS_HEAP, int, munmap, void *start, size_t size) {
    CS_RECORD(CS_MUNMAP, start, size);
    if (CS_UNLIKELY(cs_tracking() >= CS_TRACKING_TRACK)) cs_track_unmapping((uintptr_t)start, size);
    return CS_REAL(munmap)(start, size);
}
