// Faults in a qsort comparator, with libc frames between the program's own.
// build: -O0 -g -fno-omit-frame-pointer
// signal: SIGSEGV
#include <stdlib.h>

static int by_value(const void *a, const void *b) {
    return **(int *const *)a - **(int *const *)b; // frame 0
}

static void sort_items(int **items, size_t count) {
    qsort(items, count, sizeof *items, by_value); // frame 1
}

int main(void) {
    int one = 1, two = 2;
    int *items[] = {&two, &one, &two, NULL, &one, &two};
    sort_items(items, 6); // frame 2
    return 0;
}
