// Faults when every file descriptor is in use.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <fcntl.h>
#include <sys/resource.h>

static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    struct rlimit limit = {64, 64};
    setrlimit(RLIMIT_NOFILE, &limit);
    while (open("/dev/null", O_RDONLY) >= 0) {}
    store(); // frame 1
    return 0;
}
