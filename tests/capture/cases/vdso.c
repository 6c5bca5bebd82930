// Faults in the kernel's own shared library.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <time.h>

static time_t *volatile result = (time_t *)16;

int main(void) {
    return (int)time(result) + 1; // frame 0
}
