#include "base/sort.h"

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* A heap sort. */
void cs_sort(void *items, size_t count, size_t item_size,
             bool (*comes_before)(const void *a, const void *b)) {
    char *bytes = items;
    for (size_t unsifted = count / 2; count > 1;) {
        if (unsifted)
            unsifted--;
        else
            swap(bytes, bytes + --count * item_size, item_size);
        for (size_t parent = unsifted, child; (child = 2 * parent + 1) < count; parent = child) {
            char *first = bytes + child * item_size;
            child += child + 1 < count && comes_before(first, first + item_size);
            if (!comes_before(bytes + parent * item_size, bytes + child * item_size)) break;
            swap(bytes + parent * item_size, bytes + child * item_size, item_size);
        }
    }
}
