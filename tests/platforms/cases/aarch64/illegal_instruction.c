// Executes the undefined instruction udf as the first byte of a function.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGILL
__attribute__((noinline)) void unsupported(void) {
    __asm__ volatile("udf 0"); // frame 0
}

int main(void) {
    unsupported(); // frame 1
    return 0;
}
