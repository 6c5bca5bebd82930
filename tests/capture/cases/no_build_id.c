// Faults in a program that has no build ID and a fixed address.
// build: -O2 -g -fomit-frame-pointer -no-pie -Wl,--build-id=none
// signal: SIGSEGV
static int *volatile target;

__attribute__((noinline)) void store(void) {
    *target = 1; // frame 0
}

int main(void) {
    store(); // frame 1
    return 0;
}
