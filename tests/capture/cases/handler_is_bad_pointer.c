// Receives a signal whose handler is no longer there.
// build: -O0 -g
// signal: SIGSEGV
#include <signal.h>

static void notify(void) {
    raise(SIGUSR1); // frame 0
}

int main(void) {
    signal(SIGUSR1, (void (*)(int))0x10000);
    notify(); // frame 1
    return 0;
}
