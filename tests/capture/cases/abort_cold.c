// Calls abort from a branch that the compiler moves to a separate cold section.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGABRT
#include <stdlib.h>

static volatile int state = -1;

__attribute__((noinline)) int step(void) {
    if (state < 0) abort(); // frame 0
    return state;
}

int main(void) {
    return step() + 1; // frame 1
}
