// Overflows the stack with one frame that is larger than all of it.
// build: -O2 -g -fomit-frame-pointer -fno-stack-clash-protection
// signal: SIGSEGV
#include <sys/resource.h>

__attribute__((noinline)) int reserve(void) {
    volatile char table[64 << 20];
    table[0] = 1; // frame 0
    return table[1];
}

int main(void) {
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
    return reserve() + 1; // frame 1
}
