#include "os/memory.h"

#include "os/os.h"

/* There is no lock, since a scan allocates while other threads are halted. */
static struct range {
    _Atomic uintptr_t start, size;
} *_Atomic ranges;
static _Atomic size_t ever_used = 1; /* the entries from here on have never been used */

static bool make_list(void) {
    size_t size = CS_OWN_RANGES * sizeof(struct range);
    struct range *none = NULL, *made = cs_os_map(size);
    if (!made) return ranges;
    made->start = (uintptr_t)made;
    made->size = size;
    if (!atomic_compare_exchange_strong(&ranges, &none, made)) cs_os_unmap(made, size);
    return true;
}

void *cs_own_map(size_t size) {
    void *memory = ranges || make_list() ? cs_os_map(size) : NULL;
    for (size_t i = 0; memory && i < CS_OWN_RANGES; i++) {
        uintptr_t unused = 0;
        if (ranges[i].start ||
            !atomic_compare_exchange_strong(&ranges[i].start, &unused, (uintptr_t)memory))
            continue;
        ranges[i].size = size;
        size_t end = ever_used;
        while (end <= i && !atomic_compare_exchange_weak(&ever_used, &end, i + 1)) {}
        break;
    }
    return memory;
}

void cs_own_unmap(void *memory, size_t size) {
    if (!memory) return;
    for (size_t i = 0; ranges && i < ever_used; i++) {
        if (ranges[i].start != (uintptr_t)memory) continue;
        ranges[i].size = 0;
        ranges[i].start = 0;
        break;
    }
    cs_os_unmap(memory, size);
}

void *cs_own_map_once(void *_Atomic *table, size_t size) {
    void *none = NULL, *made = cs_own_map(size);
    if (!atomic_compare_exchange_strong(table, &none, made)) cs_own_unmap(made, size);
    return *table;
}

void cs_own_each(void (*visit)(uintptr_t start, uintptr_t end)) {
    for (size_t i = 0; ranges && i < ever_used; i++) {
        uintptr_t start = ranges[i].start, size = ranges[i].size;
        if (start && size && start == ranges[i].start) visit(start, start + size);
    }
}

bool cs_array_reserve(struct cs_array *array, size_t bytes) {
    enum { SMALLEST = 16 << 10 };
    if (bytes <= array->capacity_bytes) return true;
    size_t capacity = CS_MAX(CS_MAX(2 * array->capacity_bytes, bytes), (size_t)SMALLEST);
    void *items = cs_own_map(capacity);
    if (!items) return false;
    if (array->items) memcpy(items, array->items, array->capacity_bytes);
    struct cs_array old = *array;
    array->items = items;
    array->capacity_bytes = capacity;
    cs_array_free(&old);
    return true;
}

void cs_array_free(struct cs_array *array) {
    cs_own_unmap(array->items, array->capacity_bytes);
    *array = (struct cs_array){.items = NULL};
}
