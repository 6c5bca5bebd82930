/* How a dump from outside gets at the tables of the library that the target has loaded.
 *
 * The library exports the address of each such variable. The outside build is made from the same
 * files, so it has the same variables, and overwrites them with the target's. The code that reads
 * them then needs no second form.
 *
 * The target may be a stranger's core file. So each file with such a table has one function, named
 * `..._fetch`, which also replaces every pointer in it and makes every index safe to follow. Those
 * functions are called only in the outside build. */
#pragma once

#include "base/base.h"

struct cs_published {
    const void *address;
    size_t size;
};

#define CS_PUBLISHED_PREFIX "crashscope_table_"
#if CS_OUTSIDE
#define CS_PUBLISH(name, variable) _Static_assert(sizeof(variable), #name)
#else
#define CS_PUBLISH(name, variable)                                                                 \
    CS_EXPORT const struct cs_published crashscope_table_##name = {(const void *)&(variable),      \
                                                                   sizeof(variable)}
#endif

/* Only the outside build has these two, so call them through the macros. */
void cs_outside_fetch_variable(const char *symbol, void *copy, size_t size);
void *cs_outside_fetch_block(uintptr_t address, size_t size, size_t capacity);

/* Overwrites the variable with the target's, or with zeros if that has none of this size. */
#define CS_FETCH(name, variable)                                                                   \
    (CS_OUTSIDE ? cs_outside_fetch_variable(CS_PUBLISHED_PREFIX #name, (void *)&(variable),        \
                                            sizeof(variable))                                      \
                : (void)0)

/* A copy of `size` bytes at an address in the target, with zeros up to `capacity`. It lasts until
 * the next dump. NULL if the address is NULL or memory is exhausted. */
#define CS_FETCH_BLOCK(address, size, capacity)                                                    \
    (CS_OUTSIDE ? cs_outside_fetch_block((uintptr_t)(address), size, capacity) : NULL)
