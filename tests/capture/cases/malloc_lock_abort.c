// Makes malloc abort on a damaged chunk header while the arena lock is held.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGABRT
#include <malloc.h>
#include <pthread.h>
#include <string.h>

static void *volatile block;

__attribute__((noinline)) void allocate(void) {
    block = malloc(8000); // frame 0
}

static void *worker(void *unused) {
    block = malloc(4000);
    memset(block, 0x7f, malloc_usable_size(block) + 8);
    allocate(); // frame 1
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
