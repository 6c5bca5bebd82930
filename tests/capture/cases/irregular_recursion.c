// Overflows the stack along a path that never repeats.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <sys/resource.h>

static volatile int keep_going = 1;

__attribute__((noinline)) unsigned wander(unsigned seed) {
    seed = seed * 1664525 + 1013904223;
    if (!keep_going) return 0;
    if (seed >> 31) return wander(seed) / 3 + seed;
    return wander(seed + 1) / 5 ^ seed;
}

int main(void) {
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
    return wander(1) + 1; // frame 0
}
