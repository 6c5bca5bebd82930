// Faults with SIGSEGV set to be ignored, which the kernel overrules.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <signal.h>

static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    signal(SIGSEGV, SIG_IGN);
    raise(SIGSEGV);
    store(); // frame 1
    return 0;
}
