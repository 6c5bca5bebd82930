/* Prints the nanoseconds of CPU time that a malloc/free pair takes, 15 frames deep.
 * Usage: malloc_pairs PAIRS THREADS PATHS. Pairs come from PATHS different stacks in turn. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static long pairs, paths;

__attribute__((noinline)) static void allocate(long round) {
    void *block = malloc(16 + (size_t)(round % 8) * 24);
    KEEP(block);
    free(block);
    KEEP(round);
}

/* Each level calls the next from one of two places, chosen by a bit of the path. */
#define LEVEL(name, next, bit)                                                                     \
    __attribute__((noinline)) static void name(long round) {                                       \
        if (round & (paths - 1) & 1L << (bit)) {                                                   \
            next(round);                                                                           \
            KEEP(1);                                                                               \
        } else {                                                                                   \
            next(round);                                                                           \
            KEEP(2);                                                                               \
        }                                                                                          \
    }

LEVEL(level1, allocate, 0)
LEVEL(level2, level1, 1)
LEVEL(level3, level2, 2)
LEVEL(level4, level3, 3)
LEVEL(level5, level4, 4)
LEVEL(level6, level5, 5)
LEVEL(level7, level6, 6)
LEVEL(level8, level7, 7)
LEVEL(level9, level8, 8)
LEVEL(level10, level9, 9)

__attribute__((noinline)) static void *work(void *unused) {
    for (long round = 0; round < pairs; round++) level10(round);
    return unused;
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    pairs = atol(arguments[1]);
    int threads = atoi(arguments[2]);
    paths = atol(arguments[3]);
    pthread_t others[threads];
    clock_t start = clock();
    for (int i = 1; i < threads; i++) pthread_create(&others[i], NULL, work, NULL);
    work(NULL);
    for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
    printf("%f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)pairs / threads);
    return 0;
}
