/* Memory that the library maps for itself. It is listed, so that a leak scan can leave it out.
 * Nothing here takes a lock or calls malloc(). */
#pragma once

#include "base/base.h"

/* Zeroed, or NULL. */
void *cs_own_map(size_t size);
void cs_own_unmap(void *memory, size_t size);

/* A table of a fixed size that is mapped at its first use, and not as a static would be in every
 * process, where it counts against the limit of mlockall(). NULL if memory is exhausted. */
void *cs_own_map_once(void *_Atomic *table, size_t size);

CS_INLINE void *cs_own_table(void *_Atomic *table, size_t size) {
    void *mapped = atomic_load_explicit(table, memory_order_acquire);
    return CS_LIKELY(mapped) ? mapped : cs_own_map_once(table, size);
}

/* Visits each range that is mapped now. Any beyond this number go unlisted. */
enum { CS_OWN_RANGES = 1 << 14 };
void cs_own_each(void (*visit)(uintptr_t start, uintptr_t end));

/* An array that doubles, and so moves, as it grows. Start from a zeroed one. For a table of a dump,
 * which must work when no memory is left, see os/spill.h. */
struct cs_array {
    void *items;
    size_t count, capacity_bytes;
};

/* False if memory is exhausted, and the array is then as it was. */
bool cs_array_reserve(struct cs_array *array, size_t bytes);
void cs_array_free(struct cs_array *array);

/* The new last item, or NULL if memory is exhausted. */
CS_INLINE void *cs_array_add(struct cs_array *array, size_t item_size) {
    size_t needed = (array->count + 1) * item_size;
    if (CS_UNLIKELY(needed > array->capacity_bytes) && !cs_array_reserve(array, needed))
        return NULL;
    return (char *)array->items + array->count++ * item_size;
}
