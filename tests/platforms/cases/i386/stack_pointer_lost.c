// Faults with a stack pointer that leads nowhere.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGSEGV
int main(void) {
    __asm__ volatile("mov $0x10000, %esp; push %eax"); // frame 0
}
