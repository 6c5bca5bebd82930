// Faults in a thread that has outlived the main one.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>

static pthread_t first;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void *worker(void *unused) {
    pthread_join(first, NULL);
    store(); // frame 1
    return unused;
}

int main(void) {
    pthread_t thread;
    first = pthread_self();
    pthread_create(&thread, NULL, worker, NULL);
    pthread_exit(NULL);
}
