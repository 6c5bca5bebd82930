// Runs into a breakpoint instruction.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGTRAP
__attribute__((noinline)) void stop(void) {
    __asm__ volatile("brk 0xf000"); // frame 0
}

int main(void) {
    stop(); // frame 1
    return 0;
}
