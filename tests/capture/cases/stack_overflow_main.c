// Overflows the main thread's stack by unbounded recursion.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <sys/resource.h>

static volatile int keep_going = 1;

__attribute__((noinline)) int descend(int depth) {
    volatile char scratch[256];
    scratch[0] = (char)depth;
    if (keep_going) depth = descend(depth + 1); // frame 0
    return depth + scratch[0];
}

int main(void) {
    struct rlimit limit = {8 << 20, 8 << 20};
    setrlimit(RLIMIT_STACK, &limit);
    return descend(0) + 1; // frame 1
}
