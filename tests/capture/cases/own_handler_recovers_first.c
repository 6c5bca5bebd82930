// Jumps out of its handler a few times, then faults for real.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf resume;
static volatile int probes;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void on_fault(int number) {
    siglongjmp(resume, number);
}

int main(void) {
    signal(SIGSEGV, on_fault);
    sigsetjmp(resume, 1);
    if (probes++ < 5) target[2] = 1;
    signal(SIGSEGV, SIG_DFL);
    store(); // frame 1
    return 0;
}
