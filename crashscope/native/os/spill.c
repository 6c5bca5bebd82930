#include "os/spill.h"

#include "os/os.h"

static struct cs_spill_array *spilled;

/* A whole number of pages on every system. */
static size_t mapping_size(const struct cs_spill_array *array) {
    enum { LARGEST_PAGE = 64 << 10 };
    return (array->most * array->item_size + LARGEST_PAGE - 1) & -(size_t)LARGEST_PAGE;
}

void *cs_spill_mapping(struct cs_spill_array *array) {
    if (!array->mapped && (array->mapped = cs_os_map(mapping_size(array)))) {
        array->next_spilled = spilled;
        spilled = array;
    }
    return array->mapped;
}

void *cs_spill_at(struct cs_spill_array *array, size_t index) {
    if (index < array->fixed_count) return array->fixed + index * array->item_size;
    if (index >= array->most || !cs_spill_mapping(array)) return NULL;
    return array->mapped + index * array->item_size;
}

bool cs_spill_holds(const struct cs_spill_array *array, const void *address) {
    uintptr_t at = (uintptr_t)address;
    return at - (uintptr_t)array->fixed < array->fixed_count * array->item_size ||
           (array->mapped && at - (uintptr_t)array->mapped < array->most * array->item_size);
}

bool cs_spill_next_range(uintptr_t address, uintptr_t *start, uintptr_t *end) {
    *start = UINTPTR_MAX;
    for (const struct cs_spill_array *array = spilled; array; array = array->next_spilled) {
        uintptr_t first = (uintptr_t)array->mapped, last = first + mapping_size(array);
        if (last <= address || first > *start) continue;
        *start = first;
        *end = last;
    }
    return *start != UINTPTR_MAX;
}
