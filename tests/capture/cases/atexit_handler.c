// Faults in an atexit handler, below a call to exit that never returns.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <stdlib.h>

static int *volatile target;

static void flush_log(void) {
    *target = 1; // frame 0
}

__attribute__((noinline)) void shut_down(void) {
    exit(0); // frame 1
}

int main(void) {
    atexit(flush_log);
    shut_down(); // frame 2
}
