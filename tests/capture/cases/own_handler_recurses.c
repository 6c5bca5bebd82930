// The program's SIGSEGV handler faults, and is entered again, until its stack ends.
// build: -O0 -g
// signal: SIGSEGV
#include <signal.h>

static int *volatile target;

static void on_fault(int number) {
    *target = number; // frame 0
}

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, 0);
    *target = 1;
}
