// Overflows the stack of a C11 thread that never allocates, after another has returned a result.
// build: -O0 -g -pthread
// signal: SIGSEGV
#include <threads.h>

static int answer(void *unused) {
    return -42;
}

static int descend(void *unused) {
    return descend(unused) + 1; // frame 0
}

int main(void) {
    thrd_t thread;
    int result;
    thrd_create(&thread, answer, 0);
    thrd_join(thread, &result);
    if (result != -42) return 2;
    thrd_create(&thread, descend, 0);
    return thrd_join(thread, 0);
}
