// Faults beside a thread that would exit on any signal that it is handed.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static sigset_t all;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void *listen(void *unused) {
    int number;
    sigwait(&all, &number); // other thread
    _exit(0);
}

int main(void) {
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_create(&thread, NULL, listen, NULL);
    usleep(200000);
    store(); // frame 1
    return 0;
}
