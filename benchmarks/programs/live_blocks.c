/* Keeps many blocks until it exits. Usage: live_blocks BLOCKS THREADS SIZE. */
#include <pthread.h>
#include <stdlib.h>

static long blocks_a_thread;
static size_t size;
void *lists[1024];

static void *work(void *list) {
    for (long i = 0; i < blocks_a_thread; i++) {
        void **block = malloc(size);
        *block = *(void **)list;
        *(void **)list = block;
    }
    return NULL;
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    int threads = atoi(arguments[2]);
    blocks_a_thread = atol(arguments[1]) / threads;
    size = (size_t)atol(arguments[3]);
    pthread_t handles[threads];
    for (int i = 0; i < threads; i++) pthread_create(&handles[i], NULL, work, &lists[i]);
    for (int i = 0; i < threads; i++) pthread_join(handles[i], NULL);
    return 0;
}
