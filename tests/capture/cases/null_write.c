// Writes through a NULL pointer in an optimised leaf function.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
static int *volatile target;

__attribute__((noinline)) int store(int *slot, int value) {
    *slot = value; // frame 0
    return value;
}

__attribute__((noinline)) int update(int value) {
    return store(target, value) + 1; // frame 1
}

int main(void) {
    return update(7) + 1; // frame 2
}
