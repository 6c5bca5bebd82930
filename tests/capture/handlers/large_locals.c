// Handlers with 2 MB of locals mend a fault and return, and the interrupted code is undisturbed.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static volatile double *page;
static volatile double noise = 1;

static void mend(int number) {
    volatile char large[2 << 20];
    for (int i = sizeof large; i; i -= 512) large[i - 1] = (char)(noise *= 1.0001);
    mprotect((void *)page, 4096, PROT_READ | PROT_WRITE);
}

__attribute__((optimize("O2"))) static double add_up(void) {
    double sum = 0.5;
    for (int i = 0; i < 10; i++) sum = sum * 1.5 + (*page = i);
    return sum;
}

int main(void) {
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, mend);
    for (int round = 0; round < 50; round++) {
        mprotect((void *)page, 4096, PROT_NONE);
        printf("%f\n", add_up());
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = mend, .sa_flags = SA_ONSTACK}, NULL);
    return raise(SIGUSR1);
}
