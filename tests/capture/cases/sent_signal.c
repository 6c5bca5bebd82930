// Receives a SIGSEGV sent with kill, which returning from a handler does not repeat.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <signal.h>
#include <unistd.h>

__attribute__((noinline)) int send_to_self(void) {
    return kill(getpid(), SIGSEGV) + 1; // frame 0
}

int main(void) {
    return send_to_self() - 1; // frame 1
}
