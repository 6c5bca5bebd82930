// The program's SIGSEGV handler reraises, on a small stack of its own.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void on_fault(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

int main(void) {
    size_t size = getauxval(AT_MINSIGSTKSZ) + 4096;
    char *memory = mmap(0, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 4096, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = size}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    store(); // frame 1
    return 0;
}
