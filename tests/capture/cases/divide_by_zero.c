// Divides an integer by zero.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGFPE
static volatile int total = 10, count;

__attribute__((noinline)) int average(void) {
    return total / count; // frame 0
}

int main(void) {
    return average() + 1; // frame 1
}
