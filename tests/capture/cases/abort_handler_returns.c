// Aborts with a SIGABRT handler that returns.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGABRT
#include <signal.h>
#include <stdlib.h>

static void on_abort(int number) {}

__attribute__((noinline)) void give_up(void) {
    abort(); // frame 0
}

int main(void) {
    signal(SIGABRT, on_abort);
    give_up(); // frame 1
}
