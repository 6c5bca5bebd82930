// Two threads fault at the same moment.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 2 };

static int *volatile target;
static atomic_int ready;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void *worker(void *unused) {
    ready++;
    while (ready < THREADS) {}
    store(); // frame 1
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, worker, NULL);
    return pthread_join(threads[0], NULL);
}
