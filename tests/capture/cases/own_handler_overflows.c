// The program's SIGSEGV handler calls itself until its stack ends.
// build: -O0 -g
// signal: SIGSEGV
#include <signal.h>

static void on_fault(int number) {
    on_fault(number); // frame 0
}

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER}, 0);
    *(volatile int *)0 = 1;
}
