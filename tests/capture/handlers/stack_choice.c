// Says which stack each kind of handler runs on, with no, a small and a large alternate stack.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/auxv.h>

static char alternate[1 << 20];
static char *volatile outer;
static volatile int nests;

static void tell(int number, siginfo_t *info, void *context) {
    char here;
    stack_t now;
    sigset_t mask;
    sigaltstack(NULL, &now);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    int on_alternate = (uintptr_t)&here - (uintptr_t)alternate < sizeof alternate;
    printf("signal %d: alternate %d, flags %d, own %d, context here %d, blocked %d%d%d\n",
           info->si_signo, on_alternate, now.ss_flags, (uintptr_t)(outer - &here) < 1 << 16,
           (uintptr_t)((char *)context - &here) < 1 << 12, sigismember(&mask, SIGUSR1),
           sigismember(&mask, SIGUSR2), sigismember(&mask, SIGTERM));
    if (nests-- > 0) raise(SIGHUP);
}

static void *try_all(void *unused) {
    char here;
    outer = &here;
    size_t sizes[] = {0, getauxval(51) + 24000, sizeof alternate};
    for (int size = 0; size < 3; size++) {
        if (size) sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizes[size]}, NULL);
        for (int flags = 0; flags < 2; flags++) {
            struct sigaction action = {.sa_sigaction = tell, .sa_flags = SA_SIGINFO}, old;
            action.sa_flags |= flags ? SA_ONSTACK : 0;
            sigaddset(&action.sa_mask, SIGUSR2);
            sigaction(SIGHUP, &action, NULL);
            int numbers[] = {SIGSEGV, SIGABRT, SIGUSR1};
            for (int i = 0; i < 3; i++) {
                sigaction(numbers[i], &action, NULL);
                nests = 1;
                raise(numbers[i]);
                sigaction(numbers[i], NULL, &old);
                printf("%d %d\n", old.sa_sigaction == tell, old.sa_flags & (SA_SIGINFO | SA_ONSTACK));
                printf("%d\n", signal(numbers[i], SIG_DFL) == action.sa_handler);
            }
        }
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    return unused;
}

int main(void) {
    pthread_t thread;
    try_all(NULL);
    pthread_create(&thread, NULL, try_all, NULL);
    pthread_join(thread, NULL);
}
