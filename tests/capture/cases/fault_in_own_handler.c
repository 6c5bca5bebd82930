// The program's SIGSEGV handler faults as well.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <signal.h>

static int *volatile target;

static void on_fault(int number) {
    target[1] = number; // frame 0
}

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 1
}

int main(void) {
    signal(SIGSEGV, on_fault);
    store(); // frame 2
    return 0;
}
