#include "entry/python_allocators.h"

#include "heap/allocation.h"
#include "heap/track/python_shutdown.h"
#include "target/memory.h"
#include "target/modules.h"

/* PyMemAllocatorEx and PyMemAllocatorDomain, which are the same in every version. */
struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

enum { BUFFERS = 1, OBJECTS = 2 };

static struct allocator originals[OBJECTS + 1];
static void (*get_allocator)(int domain, struct allocator *allocator);
static void (*set_allocator)(int domain, const struct allocator *allocator);
static const char *(*allocator_name)(void);
static uintptr_t runtime;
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

DEFINE_HOOKS(buffer, BUFFERS)
DEFINE_HOOKS(object, OBJECTS)

static const struct allocator hooks[] = {[BUFFERS] = HOOKS(buffer), [OBJECTS] = HOOKS(object)};

static bool is_ours(int domain) {
    struct allocator current;
    get_allocator(domain, &current);
    return current.release == hooks[domain].release;
}

bool cs_python_allocators_are_followed(void) {
    return get_allocator && set_allocator && is_ours(BUFFERS) && is_ours(OBJECTS);
}

/* NULL unless all are Python's own, with no hooks of ours or anyone's. In 3.12 asking crashes until
 * the runtime has its locks, which its first field tells. */
static const char *name_of_allocators(void) {
    enum { NEEDS_LOCKS = 12 };
    bool may_ask = cs_python.minor != NEEDS_LOCKS || (runtime && cs_peek32(runtime));
    return allocator_name && may_ask ? allocator_name() : NULL;
}

static void wrap_allocators(void) {
    const char *name = name_of_allocators();
    if (name) has_debug_hooks = strstr(name, "debug");
    /* A free-threaded collector looks for the debug hooks, to learn where objects begin. */
    if (has_debug_hooks && cs_python.free_threaded) return;
    for (int domain = BUFFERS; domain <= OBJECTS; domain++) {
        if (originals[domain].release && !name) continue; /* we are still somewhere in its chain */
        get_allocator(domain, &originals[domain]);
        struct allocator ours = hooks[domain];
        ours.context = originals[domain].context;
        set_allocator(domain, &ours);
    }
}

/* Stands in for the test of the shutdown until the interpreter has started. PYTHONMALLOC and -X dev
 * replace the allocators early in that start, and memory is freed before the first object is made.
 */
static int watch_start(void) {
    int (*expected)(void) = watch_start;
    bool replaced = !is_initialized() && name_of_allocators();
    if ((replaced || is_initialized()) &&
        atomic_compare_exchange_strong(&cs_python_shutdown_test, &expected, is_finalizing) &&
        replaced)
        wrap_allocators();
    return false;
}

#define BIND(function, name) ((function) = (__typeof__(function))cs_module_symbol(NULL, name))

void cs_python_follow_allocators(void (*on_shutdown)(void *block)) {
    if (!cs_python.start) return;
    if (!BIND(is_finalizing, "Py_IsFinalizing")) BIND(is_finalizing, "_Py_IsFinalizing");
    cs_python_shutdown_handler = on_shutdown;
    cs_python_shutdown_test = is_finalizing;
    if (!BIND(get_allocator, "PyMem_GetAllocator") || !BIND(set_allocator, "PyMem_SetAllocator"))
        return;
    BIND(allocator_name, "_PyMem_GetCurrentAllocatorName");
    BIND(runtime, "_PyRuntime");
    wrap_allocators();
    if (allocator_name && BIND(is_initialized, "Py_IsInitialized"))
        cs_python_shutdown_test = watch_start;
}
