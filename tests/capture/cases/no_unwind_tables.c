// Faults in code that has frame pointers but no .eh_frame entries.
// build: -O0 -g -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
// signal: SIGSEGV
static void store(int *slot) {
    *slot = 1; // frame 0
}

static void update(int *slot) {
    store(slot); // frame 1
}

int main(void) {
    update(0); // frame 2
    return 0;
}
