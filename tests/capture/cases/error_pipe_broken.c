// Faults while standard error is a pipe whose reader has gone.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <unistd.h>

static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    int ends[2];
    if (pipe(ends)) return 2;
    dup2(ends[1], 2);
    close(ends[0]);
    store(); // frame 1
    return 0;
}
