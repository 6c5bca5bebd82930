// Faults after closing every descriptor and leaving its folder, as a daemon does.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <unistd.h>

static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    for (int file = 0; file < 256; file++) close(file);
    if (chdir("/")) return 2;
    store(); // frame 1
    return 0;
}
