/* Arrays for the tables of a dump, which are small in most processes and vast in a few.
 *
 * A static array of the largest size would count against the limit of mlockall() in every process,
 * and memory that is mapped only when a dump needs it may not be there for a crash. So the first
 * items are static, enough for an ordinary process, and the rest spill into one mapping that is
 * made when it is first needed and then kept. An item never moves. Only the thread that holds the
 * dump lock may cause a spill. */
#pragma once

#include "base/base.h"

struct cs_spill_array {
    char *fixed, *mapped; /* `mapped` is NULL until the array has spilled */
    size_t item_size, fixed_count, most;
    struct cs_spill_array *next_spilled;
};

#define CS_SPILL_ARRAY(name, type, fixed_count, most)                                              \
    static type name##_fixed[fixed_count];                                                         \
    static struct cs_spill_array name = {(char *)name##_fixed, NULL, sizeof(type),                 \
                                         fixed_count,          most, NULL}

/* The item, which is zeroed at first. NULL if the index is too large or memory is exhausted. */
void *cs_spill_at(struct cs_spill_array *array, size_t index);

/* The mapping, or NULL if memory is exhausted. It has room for `most` items, so a caller that needs
 * all of them side by side may copy the static ones to its start. */
void *cs_spill_mapping(struct cs_spill_array *array);

/* Whether this is the address of an item. Any thread may ask. */
bool cs_spill_holds(const struct cs_spill_array *array, const void *address);

/* Finds the lowest mapping of any spilled array that ends above the address, in whole pages. */
bool cs_spill_next_range(uintptr_t address, uintptr_t *start, uintptr_t *end);
