/* A program of many small ones: its argument names the function to run. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *chosen;
static struct scenario {
    const char *name;
    void (*function)(void);
} scenarios[64], *scenarios_end = scenarios;

#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void offer_##name(void) {                                  \
        *scenarios_end++ = (struct scenario){#name, name};                                         \
    }                                                                                              \
    __attribute__((noinline)) static void name(void)

static void *volatile kept;

static void in_thread(void *(*function)(void *), int joins) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, function, NULL) == 0);
    if (joins) pthread_join(thread, NULL);
}

int main(int count, char **arguments) {
    chosen = count > 2 ? arguments[2] : "";
    struct scenario *scenario = scenarios;
    while (strcmp(scenario->name, arguments[1]) != 0) scenario++;
    scenario->function();
    return 0;
}
