/* CPython's interface for replacing its allocators, which is the same in every version. */
#pragma once

#include "base/base.h"

/* PyMemAllocatorEx */
struct cs_pymem_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

/* PyMemAllocatorDomain, without the raw one */
enum { CS_PYMEM_BUFFERS = 1, CS_PYMEM_OBJECTS = 2 };

/* These work once cs_pymem_find() has returned true. */
extern void (*cs_pymem_get)(int domain, struct cs_pymem_allocator *allocator);
extern void (*cs_pymem_set)(int domain, const struct cs_pymem_allocator *allocator);

bool cs_pymem_find(void);

/* Whether the interpreter can be asked for that name yet. */
bool cs_pymem_has_name(void);

/* The allocators' name, as PYTHONMALLOC spells it. NULL if anyone has wrapped or replaced one. */
const char *cs_pymem_name(void);

#define CS_BIND(function, name) ((function) = (__typeof__(function))cs_module_symbol(NULL, name))
