// Faults beside 200 idle threads, a quarter of which block every signal.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { THREADS = 200 };

static int *volatile target;
static pthread_barrier_t started;

static void *idle(void *index) {
    sigset_t all;
    sigfillset(&all);
    if ((long)index % 4 == 0) pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_wait(&started);
    for (;;) pause();
    return NULL;
}

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_barrier_init(&started, NULL, THREADS + 1);
    for (long i = 0; i < THREADS; i++)
        if (pthread_create(&thread, &attributes, idle, (void *)i)) return 2;
    pthread_barrier_wait(&started);
    store(); // frame 1
    return 0;
}
