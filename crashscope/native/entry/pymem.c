#include "entry/pymem.h"

#include "cpython/interpreter.h"
#include "target/modules.h"

void (*cs_pymem_get)(int domain, struct cs_pymem_allocator *allocator);
void (*cs_pymem_set)(int domain, const struct cs_pymem_allocator *allocator);

static const char *(*current_name)(void);
static uintptr_t runtime;

bool cs_pymem_find(void) {
    if (!cs_python.start) return false;
    CS_BIND(current_name, "_PyMem_GetCurrentAllocatorName");
    CS_BIND(runtime, "_PyRuntime");
    return CS_BIND(cs_pymem_get, "PyMem_GetAllocator") &&
           CS_BIND(cs_pymem_set, "PyMem_SetAllocator");
}

/* In 3.12 asking crashes until the runtime has its locks, which its first field tells. */
bool cs_pymem_has_name(void) {
    enum { PYTHON_3_12 = 12 };
    return current_name && (cs_python.minor != PYTHON_3_12 || (runtime && cs_peek32(runtime)));
}

const char *cs_pymem_name(void) { return cs_pymem_has_name() ? current_name() : NULL; }
