// Sixty-four threads fault at the same moment.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>

static pthread_barrier_t ready;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void *worker(void *unused) {
    pthread_barrier_wait(&ready);
    store(); // frame 1
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&ready, NULL, 64);
    for (int i = 0; i < 64; i++) pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
