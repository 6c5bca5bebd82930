// A timer interrupts a program that faults all the time. No handler may land on another stack.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

static char *volatile page, *volatile outer;
static volatile int strays;

static void check(int number) {
    char here;
    strays += (uintptr_t)(outer - &here) > 1 << 20;
    if (number == SIGSEGV) mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

int main(void) {
    char here;
    outer = &here;
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, check);
    signal(SIGPROF, check);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = check, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int round = 0; round < 5000; round++) {
        mprotect(page, 4096, PROT_NONE);
        *page = 1;
        free(malloc(round));
    }
    printf("%d\n", strays);
}
