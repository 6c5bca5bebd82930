#include "base/sort.h"

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* A binary heap, whose root is the item that comes last. */
struct heap {
    char *items;
    size_t count, item_size;
    cs_comparison *comes_before;
};

static void sift_down(const struct heap *heap, size_t parent) {
    size_t size = heap->item_size;
    for (size_t child; (child = 2 * parent + 1) < heap->count; parent = child) {
        char *first = heap->items + child * size;
        child += child + 1 < heap->count && heap->comes_before(first, first + size);
        if (!heap->comes_before(heap->items + parent * size, heap->items + child * size)) return;
        swap(heap->items + parent * size, heap->items + child * size, size);
    }
}

void cs_sort_first(void *items, size_t count, size_t wanted, size_t item_size,
                   cs_comparison *comes_before) {
    struct heap heap = {items, CS_MIN(count, wanted), item_size, comes_before};
    for (size_t parent = heap.count / 2; parent--;) sift_down(&heap, parent);
    for (size_t i = heap.count; heap.count && i < count; i++) {
        if (!comes_before(heap.items + i * item_size, heap.items)) continue;
        swap(heap.items, heap.items + i * item_size, item_size);
        sift_down(&heap, 0);
    }
    while (heap.count > 1) {
        swap(heap.items, heap.items + --heap.count * item_size, item_size);
        sift_down(&heap, 0);
    }
}

void cs_sort(void *items, size_t count, size_t item_size, cs_comparison *comes_before) {
    cs_sort_first(items, count, count, item_size, comes_before);
}
