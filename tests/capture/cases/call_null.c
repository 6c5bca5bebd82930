// Calls through a NULL function pointer.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
static int (*volatile callback)(int);

__attribute__((noinline)) int dispatch(int event) {
    return callback(event) + 1; // frame 0
}

int main(void) {
    return dispatch(3) + 1; // frame 1
}
