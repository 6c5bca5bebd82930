// Faults below a frame whose unwind row needs expressions.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
static volatile int length = 100;
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

__attribute__((noipa)) void use(void *a, void *b) {}

__attribute__((noipa)) int realign(int a, int b, int c, int d, int e, int f, int g) {
    _Alignas(128) char aligned[128];
    use(aligned, __builtin_alloca(length));
    store(); // frame 1
    return g;
}

int main(void) {
    return realign(1, 2, 3, 4, 5, 6, 7) + 1; // frame 2
}
