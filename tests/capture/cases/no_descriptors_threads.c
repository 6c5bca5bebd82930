// Faults beside another thread when every descriptor is in use.
// build: -O2 -g -fomit-frame-pointer -pthread
// signal: SIGSEGV
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile int started;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

static void *idle(void *unused) {
    for (;;) started = 1, pause(); // other thread
}

int main(void) {
    pthread_t thread;
    struct rlimit limit = {32, 32};
    pthread_create(&thread, NULL, idle, NULL);
    while (!started) {}
    setrlimit(RLIMIT_NOFILE, &limit);
    while (open("/dev/null", O_RDONLY) >= 0) {}
    store(); // frame 1
    return 0;
}
