#include "entry/python_allocators.h"

#include "entry/pymem.h"
#include "heap/allocation.h"
#include "heap/track/python_shutdown.h"
#include "target/modules.h"

static struct cs_pymem_allocator originals[CS_PYMEM_OBJECTS + 1];
static int (*is_initialized)(void), (*is_finalizing)(void);
static bool has_debug_hooks;

/* The collector of a free-threaded build finds objects through the allocator's own pages. Python's
 * debug hooks make checks of their own, for which they must see every call. */
#define PYTHON_CALL(domain, function, ...)                                                         \
    CS_CALL_FROM(CS_CALLER(), CS_PYTHON_MEMORY, CS_PYTHON_ALLOCATOR,                               \
                 cs_python.free_threaded || has_debug_hooks, originals[domain].function,           \
                 (uintptr_t)context, __VA_ARGS__)

CS_INLINE void *allocate(struct cs_call call, size_t size, bool zeroes) {
    call.zeroes = zeroes;
    return cs_on_allocate(call, size, CS_USUAL_ALIGNMENT);
}

/* Each domain has functions of its own, so that the context stays as it is for threads that read it
 * while we install them. */
#define DEFINE_HOOKS(name, domain)                                                                 \
    static void *allocate_##name(void *context, size_t size) {                                     \
        return allocate(PYTHON_CALL(domain, allocate, size), size, false);                         \
    }                                                                                              \
    static void *allocate_zeroed_##name(void *context, size_t count, size_t size) {                \
        return allocate(PYTHON_CALL(domain, allocate_zeroed, count, size),                         \
                        cs_product(count, size), true);                                            \
    }                                                                                              \
    static void *reallocate_##name(void *context, void *block, size_t size) {                      \
        if (!block) return allocate(PYTHON_CALL(domain, allocate, size), size, false);             \
        struct cs_call call = PYTHON_CALL(domain, reallocate, (uintptr_t)block, size);             \
        call.needs_allocator = false; /* a block that is checked already stays so */               \
        return cs_on_resize(call, block, CS_MAX(size, (size_t)1));                                 \
    }                                                                                              \
    static void release_##name(void *context, void *block) {                                       \
        cs_on_release(PYTHON_CALL(domain, release, (uintptr_t)block), block);                      \
    }

#define HOOKS(name)                                                                                \
    {NULL, allocate_##name, allocate_zeroed_##name, reallocate_##name, release_##name}

DEFINE_HOOKS(buffer, CS_PYMEM_BUFFERS)
DEFINE_HOOKS(object, CS_PYMEM_OBJECTS)

static const struct cs_pymem_allocator hooks[] = {
    [CS_PYMEM_BUFFERS] = HOOKS(buffer), [CS_PYMEM_OBJECTS] = HOOKS(object)};

static bool is_ours(int domain) {
    struct cs_pymem_allocator current;
    cs_pymem_get(domain, &current);
    return current.release == hooks[domain].release;
}

bool cs_python_allocators_are_hooked(void) {
    return cs_pymem_get && is_ours(CS_PYMEM_BUFFERS) && is_ours(CS_PYMEM_OBJECTS);
}

static void wrap_allocators(void) {
    const char *name = cs_pymem_name();
    if (name) has_debug_hooks = strstr(name, "debug");
    /* A free-threaded collector looks for the debug hooks, to learn where objects begin. */
    if (has_debug_hooks && cs_python.free_threaded) return;
    for (int domain = CS_PYMEM_BUFFERS; domain <= CS_PYMEM_OBJECTS; domain++) {
        if (originals[domain].release && !name) continue; /* we are still somewhere in its chain */
        cs_pymem_get(domain, &originals[domain]);
        struct cs_pymem_allocator ours = hooks[domain];
        ours.context = originals[domain].context;
        cs_pymem_set(domain, &ours);
    }
}

/* Stands in for Py_IsFinalizing() until the interpreter has started, and so runs at every free.
 * PYTHONMALLOC and -X dev replace the allocators early in that start. Some memory is freed after
 * that and before the first object is made, which is our chance to wrap the new ones. */
static int watch_start(void) {
    int (*expected)(void) = watch_start;
    bool replaced = !is_initialized() && cs_pymem_name();
    if ((replaced || is_initialized()) &&
        atomic_compare_exchange_strong(&cs_python_shutdown_test, &expected, is_finalizing) &&
        replaced)
        wrap_allocators();
    return false;
}

void cs_python_follow_allocators(void (*on_shutdown)(void *block)) {
    if (!cs_python.start) return;
    if (!CS_BIND(is_finalizing, "Py_IsFinalizing")) CS_BIND(is_finalizing, "_Py_IsFinalizing");
    cs_python_shutdown_handler = on_shutdown;
    cs_python_shutdown_test = is_finalizing;
    if (!cs_pymem_find()) return;
    wrap_allocators();
    if (CS_BIND(is_initialized, "Py_IsInitialized")) cs_python_shutdown_test = watch_start;
}
