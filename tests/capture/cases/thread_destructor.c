// Faults in a destructor of thread-specific data.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <pthread.h>

static pthread_key_t key;
static int *volatile target;

static void release(void *value) {
    *target = 1; // frame 0
}

static void *worker(void *unused) {
    pthread_setspecific(key, &key);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_key_create(&key, release);
    pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
