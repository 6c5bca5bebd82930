#include "entry/python_allocators.h"

#include "heap/allocation.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/blocks.h"
#include "monitor/heap_monitor.h"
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

int (*_Atomic cs_python_shutdown_test)(void);
static void (*shutdown_handler)(void *block);

CS_INLINE struct cs_python_call begin_call(void) {
    struct cs_thread *thread = cs_watched_thread();
    struct cs_tracer *tracer = thread ? cs_tracer_for(thread) : NULL;
    if (CS_LIKELY(tracer)) {
        tracer->last_block.start = 0;
        tracer->in_python_allocator = true;
    }
    return (struct cs_python_call){tracer};
}

CS_INLINE bool end_call(struct cs_python_call call, void *block) {
    uintptr_t address = (uintptr_t)block;
    struct cs_tracer *tracer = call.tracer;
    if (CS_UNLIKELY(!tracer)) return !cs_blocks_around(address).state;
    tracer->in_python_allocator = false;
    if (CS_LIKELY(!tracer->last_block.start)) return true;
    return address - tracer->last_block.start > tracer->last_block.size &&
           !cs_blocks_around(address).state;
}

struct cs_python_call cs_python_call_begin(void) { return begin_call(); }
bool cs_python_call_end(struct cs_python_call call, void *block) { return end_call(call, block); }

/* The collector of a free-threaded build finds objects through the allocator's own pages. Python's
 * debug hooks make checks of their own, for which they must see every call. */
CS_INLINE bool may_check(void) {
    return CS_UNLIKELY(cs_tracking() == CS_TRACKING_CHECK) && !cs_python.free_threaded &&
           !has_debug_hooks;
}

CS_INLINE void *allocate(const struct allocator *original, size_t count, size_t size, bool zeroed,
                         const struct cs_call *call) {
    if (CS_UNLIKELY(atomic_load_explicit(&cs_monitor_is_paused, memory_order_relaxed)))
        cs_monitor_resume_if_due();
    size_t total = cs_product(count, size);
    void *block = may_check() ? cs_track_checked(CS_MAX(total, (size_t)1), 0, zeroed, call) : NULL;
    if (block) return block;
    bool tracked = cs_tracking() >= CS_TRACKING_TRACK;
    struct cs_python_call python = tracked ? begin_call() : (struct cs_python_call){NULL};
    block = zeroed ? original->allocate_zeroed(original->context, count, size)
                   : original->allocate(original->context, size);
    return tracked && end_call(python, block) ? cs_track_block(block, total, call) : block;
}

/* Each domain has functions of its own, so that the context stays as it is for threads that read it
 * while we install them. */
#define DEFINE_HOOKS(name, domain)                                                                 \
    static void *allocate_##name(void *context, size_t size) {                                     \
        (void)context;                                                                             \
        return allocate(&originals[domain], 1, size, false, &CS_CALL(CS_NO_OPERATION));            \
    }                                                                                              \
    static void *allocate_zeroed_##name(void *context, size_t count, size_t size) {                \
        (void)context;                                                                             \
        return allocate(&originals[domain], count, size, true, &CS_CALL(CS_NO_OPERATION));         \
    }                                                                                              \
    static void *reallocate_original_##name(void *block, size_t size) {                            \
        return originals[domain].reallocate(originals[domain].context, block, size);               \
    }                                                                                              \
    static void *reallocate_##name(void *context, void *block, size_t size) {                      \
        (void)context;                                                                             \
        if (!block)                                                                                \
            return allocate(&originals[domain], 1, size, false, &CS_CALL(CS_NO_OPERATION));        \
        if (!cs_tracking()) return reallocate_original_##name(block, size);                        \
        return cs_track_reallocate(block, CS_MAX(size, (size_t)1), reallocate_original_##name,     \
                                   &CS_CALL(CS_NO_OPERATION));                                     \
    }                                                                                              \
    static void release_##name(void *context, void *block) {                                       \
        if (!block || !cs_tracking() || cs_track_release(block, &CS_CALL(CS_NO_OPERATION)))        \
            originals[domain].release(context, block);                                             \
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
    shutdown_handler = on_shutdown;
    cs_python_shutdown_test = is_finalizing;
    if (!BIND(get_allocator, "PyMem_GetAllocator") || !BIND(set_allocator, "PyMem_SetAllocator"))
        return;
    BIND(allocator_name, "_PyMem_GetCurrentAllocatorName");
    BIND(runtime, "_PyRuntime");
    wrap_allocators();
    if (allocator_name && BIND(is_initialized, "Py_IsInitialized"))
        cs_python_shutdown_test = watch_start;
}

/* The hooks stay, and pass calls on: another thread or allocator may hold pointers to them. */
void cs_python_leave_allocators(void) { cs_python_shutdown_test = NULL; }

void cs_python_shutdown_began(void *block) {
    static cs_lock lock;
    if (cs_tracking() < CS_TRACKING_TRACK || !cs_lock_take(&lock)) return;
    if (cs_python_shutdown_test) shutdown_handler(block);
    cs_python_shutdown_test = NULL;
    cs_lock_release(&lock);
}
