/* The allocator's other entry points: its own extensions, C23's, and aliases such as __libc_free().
 * Unseen, a release through one would look like a leak, and a checked block would crash it.
 *
 * Programs find out which allocator they have by looking for these names, so we export none of
 * them. Once tracking starts, the definitions that exist are redirected here. */
#include "entry/linux/heap/malloc_hooks.h"

/* Calls from inside the allocator are parts of one that we have seen. A second allocator in the
 * process, which malloc() does not lead to, is not watched at all. */
static bool is_watched(cs_original *real, uintptr_t caller) {
    return cs_module_holds(&cs_allocator_module, (uintptr_t)real) &&
           !cs_module_holds(&cs_allocator_module, caller) && !cs_is_own_code(caller);
}

/* The blocks of these functions are never checked ones, since the program may ask the allocator
 * anything about them. `hook` must be pasted together at once, as some of the names are macros. */
#define HOOK_EXTENSION(hook, symbol, operation, watched)                                           \
    static cs_original hook, *hook##_real;                                                         \
    CS_IN_HOOK_TABLE static struct cs_hook hook##_entry = {.name = (symbol),                       \
                                                           .replacement = (void (*)(void))(hook),  \
                                                           .real = (void *)&hook##_real,           \
                                                           .group = CS_HOOKS_EXTENSIONS};          \
    static uintptr_t hook(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {                    \
        struct cs_call call =                                                                      \
            CS_CALL_FROM(CS_CALLER(), operation, CS_COMPOUND, true, hook##_real, a, b, c, d);      \
        return is_watched(hook##_real, call.caller.pc) ? (uintptr_t)(watched)                      \
                                                       : hook##_real(a, b, c, d);                  \
    }

/* Out of line, since there are many hooks and few calls. */
static CS_NOINLINE void *release(const struct cs_call *call) {
    return cs_on_release(*call, (void *)call->arguments[0]);
}

static CS_NOINLINE void *allocate(const struct cs_call *call, size_t size) {
    return cs_on_allocate(*call, size, CS_USUAL_ALIGNMENT);
}

static CS_NOINLINE void *resize(const struct cs_call *call, size_t size) {
    return cs_on_resize(*call, (void *)call->arguments[0], size);
}

#define RELEASES(name) HOOK_EXTENSION(hook_##name, #name, CS_FREE, release(&call))

RELEASES(free_sized)
RELEASES(free_aligned_sized)
RELEASES(cfree)
RELEASES(__libc_free)
RELEASES(dallocx)
RELEASES(sdallocx)
RELEASES(tc_free)
RELEASES(tc_free_sized)
RELEASES(tc_cfree)
RELEASES(tc_delete)
RELEASES(tc_delete_sized)
RELEASES(tc_deletearray)
RELEASES(tc_deletearray_sized)
RELEASES(mi_free)
RELEASES(mi_free_size)
RELEASES(mi_free_aligned)
RELEASES(mi_free_size_aligned)
RELEASES(mi_cfree)

#define ALLOCATES(name, operation, size)                                                           \
    HOOK_EXTENSION(hook_##name, #name, operation, allocate(&call, size))

ALLOCATES(__libc_malloc, CS_MALLOC, a)
ALLOCATES(__libc_calloc, CS_CALLOC, cs_product(a, b))
ALLOCATES(__libc_memalign, CS_MEMALIGN, b)
ALLOCATES(__libc_valloc, CS_MEMALIGN, a)
ALLOCATES(__libc_pvalloc, CS_MEMALIGN, a)

#define RESIZES(name, size) HOOK_EXTENSION(hook_##name, #name, CS_REALLOC, resize(&call, size))

RESIZES(mi_realloc_aligned, b)
RESIZES(mi_rezalloc, b)
RESIZES(mi_recalloc, cs_product(b, c))

/* jemalloc's flags may name an arena, which the program can empty in one call. */
static void *forget_if_in_arena(void *block, uintptr_t flags) {
    enum { ARENA_SHIFT = 20 };
    if ((uint32_t)flags >> ARENA_SHIFT) cs_track_forget(block);
    return block;
}

HOOK_EXTENSION(hook_mallocx, "mallocx", CS_MALLOC, forget_if_in_arena(allocate(&call, a), b))
HOOK_EXTENSION(hook_rallocx, "rallocx", CS_REALLOC, forget_if_in_arena(resize(&call, b), c))

/* These are realloc() by another name. The original refuses a product that overflows, before it
 * looks at the block. */
#define REALLOCATES(name, count, size)                                                             \
    HOOK_EXTENSION(hook_##name, #name, CS_REALLOC,                                                 \
                   __builtin_mul_overflow(count, size, &(size_t){0})                               \
                       ? cs_pass_on(&call)                                                         \
                       : cs_realloc_from(call.caller, (void *)a, (count) * (size)))

REALLOCATES(reallocarray, b, c)
REALLOCATES(__libc_realloc, 1, b)
REALLOCATES(tc_realloc, 1, b)
REALLOCATES(mi_realloc, 1, b)
REALLOCATES(mi_reallocn, b, c)
REALLOCATES(mi_reallocarray, b, c)

/* As for malloc_usable_size(). xallocx() also tries to resize in place, which a checked block
 * cannot be, and answers with the size either way. */
#define MEASURES(name) HOOK_EXTENSION(hook_##name, #name, CS_MALLOC, cs_on_measure(call, (void *)a))

MEASURES(sallocx)
MEASURES(xallocx)
MEASURES(malloc_size)
MEASURES(tc_malloc_size)
MEASURES(MallocExtension_GetAllocatedSize)
MEASURES(mi_usable_size)
MEASURES(mi_malloc_size)
MEASURES(mi_malloc_usable_size)
