/* Keeps threads, the allocator, the loader and fork busy until it is killed. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *allocate_once(void *unused) {
    void *volatile blocks[16];
    for (int i = 0; i < 16; i++) blocks[i] = malloc(16UL << i);
    for (int i = 0; i < 16; i++) free(realloc(blocks[i], 100));
    return unused;
}

static void *allocate(void *unused) {
    for (;;) allocate_once(unused);
}

static void *start_threads(void *unused) {
    for (pthread_t thread;;)
        if (pthread_create(&thread, NULL, allocate_once, unused) == 0) pthread_join(thread, NULL);
}

static void *load(void *unused) {
    for (;;) {
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        if (library) dlclose(library);
    }
}

static void *start_processes(void *unused) {
    for (;;) {
        pid_t child = fork();
        if (child == 0) _exit(allocate_once(NULL) != NULL);
        waitpid(child, NULL, 0);
    }
}

int main(void) {
    void *(*jobs[])(void *) = {allocate, start_threads, load, start_processes};
    puts("ready");
    fflush(stdout);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, jobs[i], NULL);
    }
    jobs[getpid() % 4](NULL);
}
