// Calls a pointer to data that is not executable.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
#include <stdlib.h>

static int (*volatile callback)(void);

__attribute__((noinline)) int dispatch(void) {
    return callback() + 1; // frame 0
}

int main(void) {
    callback = calloc(1, 64);
    return dispatch() + 1; // frame 1
}
