// Faults on a coroutine's stack in the heap.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <stdlib.h>
#include <ucontext.h>

static void *volatile block;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void task(void) {
    block = malloc(10);
    store(); // frame 1
    free(block);
}

int main(void) {
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = malloc(16384), .ss_size = 16384};
    makecontext(&there, task, 0);
    return swapcontext(&here, &there);
}
