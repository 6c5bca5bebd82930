#include "heap/track/linked_allocators.h"

#include "cpython/interpreter.h"
#include "heap/tables/stack_tree.h"
#include "os/lock.h"
#include "os/memory.h"
#include "target/modules.h"

_Atomic unsigned cs_linked_allocator_count;

static struct {
    uintptr_t start, end;
} libraries[CS_MOST_LINKED_ALLOCATORS + 1];

static cs_lock lock;

/* A byte for each stack: 0 until it is asked about, and then its library's number plus one. */
static void *_Atomic answers;

static unsigned library_at(uintptr_t pc) {
    for (unsigned number = cs_linked_allocator_count; number; number--)
        if (cs_within(pc, libraries[number].start, libraries[number].end)) return number;
    return 0;
}

/* What Python's own `mmap` and `ctypes` map is the caller's to use as it likes. */
static bool may_have_allocator(const struct cs_module *module) {
    char path[CS_PATH_SIZE];
    cs_module_path(module, path, sizeof path);
    return !cs_python_contains(module->start) && !strstr(path, "/lib-dynload/") &&
           !strstr(path, "/libffi");
}

unsigned cs_linked_allocator_of_mapping(uintptr_t pc, size_t size) {
    enum { LEAST_SIZE = 1 << 20 }; /* allocators map at least so much at a time */
    unsigned number = library_at(pc);
    struct cs_module module;
    if (number || size < LEAST_SIZE || !cs_python.frames_known || !cs_module_at(pc, &module) ||
        !may_have_allocator(&module) || !cs_own_table(&answers, CS_MOST_NODES) ||
        !cs_lock_take(&lock))
        return number;
    if (!(number = library_at(pc)) && cs_linked_allocator_count < CS_MOST_LINKED_ALLOCATORS) {
        number = cs_linked_allocator_count + 1;
        libraries[number].start = module.start;
        libraries[number].end = module.end;
        cs_linked_allocator_count = number;
        memset(answers, 0, cs_stack_node_count());
    }
    cs_lock_release(&lock);
    return number;
}

/* Returns the library nearest to the line of Python, and sets `*entry` to its outermost frame. */
static unsigned search(cs_stack_id stack, cs_stack_id *entry) {
    unsigned number = 0;
    for (const struct cs_node *node; stack; stack = node->caller) {
        node = cs_node_of(stack);
        if (node->kind != CS_NODE_NATIVE) return number;
        unsigned here = library_at(node->frame);
        if (!here) continue;
        number = here;
        *entry = stack;
    }
    return 0;
}

unsigned cs_linked_allocator_of_stack(cs_stack_id stack) {
    _Atomic uint8_t *slot = (_Atomic uint8_t *)answers + stack;
    unsigned answer = atomic_load_explicit(slot, memory_order_relaxed);
    if (CS_UNLIKELY(!answer)) {
        answer = search(stack, &stack) + 1;
        atomic_store_explicit(slot, (uint8_t)answer, memory_order_relaxed);
    }
    return answer - 1;
}

cs_stack_id cs_stack_into_linked_allocator(cs_stack_id stack) {
    search(stack, &stack);
    return stack;
}

uintptr_t cs_linked_allocator_address(unsigned number) { return libraries[number].start + 1; }
