// Overflows the stack of a secondary thread by unbounded recursion.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>

static volatile int keep_going = 1;

__attribute__((noinline)) long descend(long depth) {
    volatile char scratch[256];
    scratch[0] = (char)depth;
    if (keep_going) depth = descend(depth + 1); // frame 0
    return depth + scratch[0];
}

static void *worker(void *unused) {
    return (char *)unused + descend(0); // frame 1
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_create(&thread, &attributes, worker, NULL);
    return pthread_join(thread, NULL);
}
