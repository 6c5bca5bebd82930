// Faults while other threads hold the loader's lock and those of stdio.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_barrier_t locked;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static int hold(struct dl_phdr_info *info, size_t size, void *unused) {
    flockfile(stdout);
    flockfile(stderr);
    pthread_barrier_wait(&locked);
    for (;;) pause();
}

static void *holder(void *unused) {
    dl_iterate_phdr(hold, NULL); // other thread
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&locked, NULL, 2);
    pthread_create(&thread, NULL, holder, NULL);
    pthread_barrier_wait(&locked);
    store(); // frame 1
    return 0;
}
