// Faults with an alternate signal stack that is too small for any handler.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <signal.h>

static int *volatile target;
static char stack[1 << 16];

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    stack_t smallest = {.ss_sp = stack, .ss_size = 2048};
    while (sigaltstack(&smallest, 0) != 0) smallest.ss_size += 256;
    store(); // frame 1
    return 0;
}
