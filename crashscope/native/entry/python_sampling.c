/* Only allocations are wrapped. For an object that is to be sampled we ask pymalloc for more than
 * it serves itself, so it calls malloc(), and the object's release reaches our hook of free(). The
 * far more frequent releases of all other objects then cost nothing. */
#include "entry/python_sampling.h"

#include "cpython/interpreter.h"
#include "entry/pymem.h"
#include "heap/allocation.h"
#include "target/modules.h"

enum { LARGEST_POOLED = 512 }; /* SMALL_REQUEST_THRESHOLD */

/* pymalloc serves both domains with the same functions. */
static struct cs_pymem_allocator pymalloc;

/* Protected by the GIL, and cheaper to reach than the thread's own. */
static size_t countdown;

/* pymalloc passes 0 bytes on to malloc() too, where they are counted. */
CS_INLINE bool reaches_mark(size_t size) {
    return size - 1 < LARGEST_POOLED && cs_reaches_mark(&countdown, size);
}

/* Resizes `old`, which may be NULL. */
static CS_NOINLINE void *allocate_at_mark(void *context, void *old, size_t size, bool zeroes,
                                          struct cs_caller caller) {
    struct cs_sample sample = cs_sample_weigh(&countdown, size);
    /* While every block is tracked, the tracker does the sampling. */
    bool is_sampled = sample.bytes && cs_local.activity == CS_IN_PROGRAM &&
                      (cs_heap_features() & (CS_SAMPLES | CS_TRACKS)) == CS_SAMPLES;
    enum cs_activity before = cs_activity_begin(is_sampled ? CS_IN_ALLOCATOR : cs_local.activity);
    size_t asked = is_sampled ? LARGEST_POOLED + 1 : size;
    void *block = zeroes ? pymalloc.allocate_zeroed(context, 1, asked)
                         : pymalloc.reallocate(context, old, asked);
    cs_activity_end(before);
    sample.is_object = true;
    if (is_sampled) cs_sample_enter(block, sample, &caller);
    return block;
}

static void *allocate(void *context, size_t size) {
    if (reaches_mark(size)) return allocate_at_mark(context, NULL, size, false, CS_CALLER());
    return pymalloc.allocate(context, size);
}

static void *allocate_zeroed(void *context, size_t count, size_t size) {
    if (reaches_mark(cs_product(count, size)))
        return allocate_at_mark(context, NULL, count * size, true, CS_CALLER());
    return pymalloc.allocate_zeroed(context, count, size);
}

/* A block that came from malloc() stays there however small it gets, and the hook of realloc() then
 * counts it. Only the call shows which kind this is: that hook moves the thread's countdown. */
static void *reallocate(void *context, void *old, size_t size) {
    size_t before = cs_local.sample_countdown;
    void *block = pymalloc.reallocate(context, old, size);
    if (!block || cs_local.sample_countdown != before || !reaches_mark(size)) return block;
    void *moved = allocate_at_mark(context, block, size, false, CS_CALLER());
    return moved ? moved : block;
}

/* Before 3.12 starts it cannot be asked, and has the allocator of its build. If it is then told to
 * use another, that replaces our wrappers. */
static bool uses_plain_pymalloc(void) {
    if (cs_pymem_has_name()) return cs_pymem_name() && strcmp(cs_pymem_name(), "pymalloc") == 0;
    struct cs_pymem_allocator buffers, objects;
    cs_pymem_get(CS_PYMEM_BUFFERS, &buffers);
    cs_pymem_get(CS_PYMEM_OBJECTS, &objects);
    return cs_python_contains((uintptr_t)objects.allocate) && !objects.context &&
           buffers.allocate == objects.allocate && !cs_python.free_threaded &&
           cs_module_symbol(NULL, "_PyObject_DebugMallocStats"); /* only pymalloc has that */
}

void cs_python_sample_objects(void) {
    if (!cs_python.frames_known || !cs_pymem_find() || !uses_plain_pymalloc()) return;
    cs_pymem_get(CS_PYMEM_OBJECTS, &pymalloc);
    struct cs_pymem_allocator ours = {pymalloc.context, allocate, allocate_zeroed, reallocate,
                                      pymalloc.release};
    cs_pymem_set(CS_PYMEM_BUFFERS, &ours);
    cs_pymem_set(CS_PYMEM_OBJECTS, &ours);
}
