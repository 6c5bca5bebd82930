/* The C allocator's entry points. */
#include "entry/linux/heap/malloc_hooks.h"

#include "entry/system.h"

CS_HOOK(CS_HOOKS_HEAP, void *, malloc, size_t size) {
    return cs_on_allocate(CS_CALL(CS_MALLOC, CS_LEAF, CS_REAL(malloc), size), size,
                          CS_USUAL_ALIGNMENT);
}

CS_HOOK(CS_HOOKS_HEAP, void, free, void *block) {
    cs_on_release(CS_CALL(CS_FREE, CS_LEAF, CS_REAL(free), (uintptr_t)block), block);
}

/* musl builds this one and the following on malloc() and aligned_alloc(). */
CS_HOOK(CS_HOOKS_HEAP, void *, calloc, size_t count, size_t size) {
    if (CS_UNLIKELY(cs_module_holds(&cs_loader, CS_CALLER().pc))) cs_operators_notice_load();
    return cs_on_allocate(CS_CALL(CS_CALLOC, CS_COMPOUND, CS_REAL(calloc), count, size),
                          cs_product(count, size), CS_USUAL_ALIGNMENT);
}

/* An alignment below `least` is left to the allocator, to round up or refuse. */
#define ALIGNED(alignment, least, size, original, ...)                                             \
    cs_on_allocate(CS_CALL_FROM(CS_CALLER(), CS_MEMALIGN, CS_COMPOUND, (alignment) < (least),      \
                                original, __VA_ARGS__),                                            \
                   size, alignment)

CS_HOOK(CS_HOOKS_HEAP, void *, memalign, size_t alignment, size_t size) {
    return ALIGNED(alignment, 1, size, CS_REAL(memalign), alignment, size);
}

CS_HOOK(CS_HOOKS_HEAP, void *, aligned_alloc, size_t alignment, size_t size) {
    return ALIGNED(alignment, 1, size, CS_REAL(aligned_alloc), alignment, size);
}

CS_HOOK(CS_HOOKS_HEAP, void *, valloc, size_t size) {
    return ALIGNED(cs_os_page_size(), 1, size, CS_REAL(valloc), size);
}

CS_HOOK(CS_HOOKS_HEAP, void *, pvalloc, size_t size) {
    size_t page = cs_os_page_size();
    size_t whole_pages = size > SIZE_MAX - page ? SIZE_MAX : (size + page - 1) & -page;
    return ALIGNED(page, 1, whole_pages, CS_REAL(pvalloc), size);
}

extern int (*cs_real_posix_memalign)(void **block, size_t alignment, size_t size);

static void *call_posix_memalign(size_t alignment, size_t size, int *error) {
    void *block = NULL;
    *error = CS_REAL(posix_memalign)(&block, alignment, size);
    return *error ? NULL : block;
}

CS_HOOK(CS_HOOKS_HEAP, int, posix_memalign, void **result, size_t alignment, size_t size) {
    int error = 0;
    void *block =
        ALIGNED(alignment, CS_WORD, size, call_posix_memalign, alignment, size, (uintptr_t)&error);
    if (!error) *result = block;
    return error;
}

extern void *(*cs_real_realloc)(void *old, size_t size);

static void *give_back(void *block) { return block; }

/* A size of 0 frees the block, and some allocators then give a smallest one. */
static CS_NOINLINE void *realloc_to_nothing(struct cs_caller caller, void *old) {
    void *block = cs_on_release(
        CS_CALL_FROM(caller, CS_FREE, CS_COMPOUND, false, CS_REAL(realloc), (uintptr_t)old), old);
    if (!block) return NULL;
    return cs_on_allocate(
        CS_CALL_FROM(caller, CS_MALLOC, CS_LEAF, true, give_back, (uintptr_t)block), 0,
        CS_USUAL_ALIGNMENT);
}

CS_INLINE void *reallocate(struct cs_caller caller, void *old, size_t size) {
    if (CS_UNLIKELY(old && !size)) return realloc_to_nothing(caller, old);
    return cs_on_resize(CS_CALL_FROM(caller, CS_REALLOC, CS_COMPOUND, false, CS_REAL(realloc),
                                     (uintptr_t)old, size),
                        old, size);
}

void *cs_realloc_from(struct cs_caller caller, void *old, size_t size) {
    return reallocate(caller, old, size);
}

CS_HOOK(CS_HOOKS_HEAP, void *, realloc, void *old, size_t size) {
    return reallocate(CS_CALLER(), old, size);
}

CS_HOOK(CS_HOOKS_RESOURCES, size_t, malloc_usable_size, void *block) {
    return cs_on_measure(CS_CALL(CS_MALLOC, CS_LEAF, CS_REAL(malloc_usable_size), (uintptr_t)block),
                         block);
}

CS_HOOK(CS_HOOKS_HEAP, int, munmap, void *start, size_t size) {
    cs_on_unmap(CS_CALLER(), start, size);
    return CS_REAL(munmap)(start, size);
}

void cs_os_hook_allocator(bool on) { cs_hooks_redirect(CS_HOOKS_HEAP, on); }

/* The extensions stay hooked, since checked blocks may outlive the tracking. */
void cs_os_hook_for_tracking(bool on) {
    if (on) {
        cs_allocator = (struct cs_allocator){CS_REAL(malloc), CS_REAL(calloc), CS_REAL(memalign),
                                             CS_REAL(realloc), CS_REAL(free)};
        cs_operators_review();
        cs_stand_in_for_leak_sanitizer();
        cs_hooks_redirect(CS_HOOKS_EXTENSIONS, true);
    }
    cs_hooks_redirect(CS_HOOKS_RESOURCES, on);
}
