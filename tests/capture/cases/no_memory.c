// Faults when no more memory can be had.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

static void *volatile block;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    struct rlimit limit = {64 << 20, 64 << 20};
    setrlimit(RLIMIT_AS, &limit);
    while ((block = malloc(1024))) {}
    while (mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
    store(); // frame 1
    return 0;
}
