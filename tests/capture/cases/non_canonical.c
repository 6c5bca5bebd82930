// Reads a non-canonical address, for which the kernel reports address 0.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
static long *volatile poisoned = (long *)0xdeadbeefdeadbeef;

__attribute__((noinline)) long load(const long *p) {
    return *p; // frame 0
}

int main(void) {
    return (int)load(poisoned) + 1; // frame 1
}
