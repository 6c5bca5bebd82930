// Faults in a dl_iterate_phdr callback, holding the dynamic loader's lock.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#define _GNU_SOURCE
#include <link.h>
#include <stddef.h>

static int visit(struct dl_phdr_info *info, size_t size, void *total) {
    *(size_t *)total = size + info->dlpi_phnum; // frame 0
    return 0;
}

int main(void) {
    return dl_iterate_phdr(visit, NULL) + 1; // frame 1
}
