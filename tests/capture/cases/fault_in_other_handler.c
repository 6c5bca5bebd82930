// Faults in a SIGUSR1 handler that blocks every signal.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <signal.h>

static int *volatile target;

static void on_signal(int number) {
    *target = number; // frame 0
}

__attribute__((noinline)) int notify(void) {
    return raise(SIGUSR1) + 1; // frame 1
}

int main(void) {
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, 0);
    return notify() + 1; // frame 2
}
