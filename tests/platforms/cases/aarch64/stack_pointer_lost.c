// Faults with a stack pointer that leads nowhere.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
int main(void) {
    __asm__ volatile("mov x0, 0x10000; mov sp, x0; str x0, [sp, -16]!"); // frame 0
}
