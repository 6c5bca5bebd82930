// Faults in a forked child; the parent then exits with 128 plus the child's signal.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <sys/wait.h>
#include <unistd.h>

static int *volatile target;

__attribute__((noinline)) void child_work(void) {
    *target = 1; // frame 0
}

int main(void) {
    int status;
    if (fork() == 0) {
        child_work(); // frame 1
        _exit(0);
    }
    wait(&status);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : 0;
}
