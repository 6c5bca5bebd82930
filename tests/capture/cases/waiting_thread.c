// Faults while another thread waits.
// build: -O0 -g -pthread
// signal: SIGSEGV
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int *volatile target;

static void *idle(void *unused) {
    sleep(60); // other thread
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    usleep(200000);
    char *block = malloc(4242);
    *target = block != NULL; // frame 0
}
