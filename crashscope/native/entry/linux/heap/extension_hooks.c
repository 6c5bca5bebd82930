/* The allocator's other entry points: its own extensions, C23's, and aliases such as __libc_free().
 * Unseen, a release through one would look like a leak, and a checked block would crash it.
 *
 * Programs find out which allocator they have by looking for these names, so we export none of
 * them. Once tracking starts, the definitions that exist are redirected here. */
#include "entry/linux/heap/malloc_hooks.h"
#include "heap/allocation.h"
#include "heap/check/checked_blocks.h"
#include "heap/tables/blocks.h"

/* Each takes at most four words, and ignores the rest. */
#define WORDS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d
typedef uintptr_t extension(WORDS);

/* Calls from inside the allocator are parts of one that we have seen. A second allocator in the
 * process, which malloc() does not lead to, is not tracked at all. */
static bool is_tracked(extension *real, uintptr_t caller) {
    return cs_tracking() && !cs_inside_allocator &&
           cs_module_holds(&cs_allocator_module, (uintptr_t)real) &&
           !cs_module_holds(&cs_allocator_module, caller) && !cs_is_own_code(caller);
}

/* `hook` must be pasted together at once, since some of the names are macros. */
#define HOOK_EXTENSION(hook, symbol, operation, tracked)                                           \
    static extension hook, *hook##_real;                                                           \
    __attribute__((used, section("cs_hooks"),                                                      \
                   aligned(CS_WORD))) static struct cs_hook hook##_entry = {                       \
        .name = (symbol),                                                                          \
        .replacement = (void (*)(void))(hook),                                                     \
        .real = (void *)&hook##_real,                                                              \
        .group = CS_HOOKS_EXTENSIONS};                                                             \
    static uintptr_t hook(WORDS) {                                                                 \
        struct cs_call call = CS_CALL(operation);                                                  \
        extension *real = hook##_real;                                                             \
        return is_tracked(real, call.caller.pc) ? (tracked) : real(a, b, c, d);                    \
    }

static uintptr_t pass_on(extension *real, WORDS) {
    cs_inside_allocator = true;
    uintptr_t result = real(a, b, c, d);
    cs_inside_allocator = false;
    return result;
}

#define RELEASES(name)                                                                             \
    HOOK_EXTENSION(hook_##name, #name, CS_FREE,                                                    \
                   a &&cs_track_release((void *)a, &call) ? pass_on(real, a, b, c, d) : 0)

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

/* These blocks are not checked, as the program may ask the allocator anything about them. A size of
 * 0 leaves one untracked. */
static uintptr_t enter(uintptr_t block, size_t size, const struct cs_call *call) {
    return size ? (uintptr_t)cs_track_block((void *)block, size, call) : block;
}

#define ALLOCATES(name, operation, size)                                                           \
    HOOK_EXTENSION(hook_##name, #name, operation, enter(pass_on(real, a, b, c, d), size, &call))

/* jemalloc's flags name an arena from this bit up. The program may empty that in one call. */
enum { ARENA_SHIFT = 20 };
#define UNLESS_IN_ARENA(size, flags) ((uint32_t)(flags) >> ARENA_SHIFT ? 0 : (size))

ALLOCATES(__libc_malloc, CS_MALLOC, a)
ALLOCATES(__libc_calloc, CS_CALLOC, cs_product(a, b))
ALLOCATES(__libc_memalign, CS_MEMALIGN, b)
ALLOCATES(__libc_valloc, CS_MEMALIGN, a)
ALLOCATES(__libc_pvalloc, CS_MEMALIGN, a)
ALLOCATES(mallocx, CS_MALLOC, UNLESS_IN_ARENA(a, b))

/* A checked block is first copied to a plain one, which the allocator can resize by its own rules.
 * The copy is zeroed for those that promise zeros beyond the old size. */
static uintptr_t resize(extension *real, WORDS, size_t size, struct cs_call *call) {
    struct cs_block old = cs_blocks_find(a);
    struct cs_call release = {call->caller, CS_FREE};
    uintptr_t plain = a;
    if (old.layout && old.state == CS_BLOCK_LIVE) {
        plain = pass_on((extension *)(void (*)(void))CS_REAL(calloc), 1, old.size, 0, 0);
        if (!plain) return 0;
        memcpy((void *)plain, (void *)a, old.size);
    } else if (a && !cs_track_release((void *)a, &release)) {
        return 0;
    }
    uintptr_t block = pass_on(real, plain, b, c, d);
    if (block || !size) {
        if (plain != a) cs_track_release((void *)a, &release);
    } else if (plain != a) {
        pass_on((extension *)(void (*)(void))CS_REAL(free), plain, 0, 0, 0);
    } else if (old.state == CS_BLOCK_LIVE) {
        cs_blocks_add(&old);
    }
    return block;
}

#define RESIZES(name, size, tracked_size)                                                          \
    HOOK_EXTENSION(hook_##name, #name, CS_REALLOC,                                                 \
                   enter(resize(real, a, b, c, d, size, &call), tracked_size, &call))

RESIZES(rallocx, b, UNLESS_IN_ARENA(b, c))
RESIZES(mi_realloc_aligned, b, b)
RESIZES(mi_rezalloc, b, b)
RESIZES(mi_recalloc, cs_product(b, c), cs_product(b, c))

/* These are realloc() by another name. A product that overflows is refused as too large. */
#define REALLOCATES(name, size)                                                                    \
    HOOK_EXTENSION(hook_##name, #name, CS_REALLOC,                                                 \
                   (uintptr_t)cs_tracked_realloc((void *)a, size, &call))

REALLOCATES(reallocarray, cs_product(b, c))
REALLOCATES(__libc_realloc, b)
REALLOCATES(tc_realloc, b)
REALLOCATES(mi_realloc, b)
REALLOCATES(mi_reallocn, cs_product(b, c))
REALLOCATES(mi_reallocarray, cs_product(b, c))

/* As for malloc_usable_size(). xallocx() also tries to resize in place, which a checked block
 * cannot be, and answers with the size either way. */
static uintptr_t measure(extension *real, WORDS) {
    size_t size;
    if (a && cs_track_exact_size((void *)a, &size)) return size;
    size = pass_on(real, a, b, c, d);
    if (a) cs_track_set_size((void *)a, size);
    return size;
}

#define MEASURES(name) HOOK_EXTENSION(hook_##name, #name, CS_MALLOC, measure(real, a, b, c, d))

MEASURES(sallocx)
MEASURES(xallocx)
MEASURES(malloc_size)
MEASURES(tc_malloc_size)
MEASURES(MallocExtension_GetAllocatedSize)
MEASURES(mi_usable_size)
MEASURES(mi_malloc_size)
MEASURES(mi_malloc_usable_size)

// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
void cs_os_hook_extensions(void) { cs_hooks_redirect(CS_HOOKS_EXTENSIONS, true); }
