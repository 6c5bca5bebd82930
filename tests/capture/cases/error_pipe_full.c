// Faults while standard error is a full pipe that nobody reads.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <fcntl.h>
#include <unistd.h>

static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    int ends[2];
    if (pipe(ends)) return 2;
    dup2(ends[1], 2);
    fcntl(2, F_SETFL, O_NONBLOCK);
    while (write(2, "x", 1) == 1) {}
    fcntl(2, F_SETFL, 0);
    store(); // frame 1
    return 0;
}
