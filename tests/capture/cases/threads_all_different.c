// Faults beside 600 threads, no two with the same stack.
// build: -O0 -g -pthread
// signal: SIGSEGV
#include <pthread.h>
#include <unistd.h>

enum { THREADS = 600 };

static pthread_barrier_t started;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void *branch(void *path) {
    long bits = (long)path;
    if (bits == 1) pthread_barrier_wait(&started), pause();
    if (bits & 1) return branch((void *)(bits / 2));
    return branch((void *)(bits / 2));
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_barrier_init(&started, NULL, THREADS + 1);
    for (long i = 0; i < THREADS; i++) pthread_create(&thread, &attributes, branch, (void *)(1024 + i));
    pthread_barrier_wait(&started);
    store(); // frame 1
    return 0;
}
