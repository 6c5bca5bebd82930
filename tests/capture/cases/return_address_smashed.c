// Returns to an address that text has overwritten; the callers beyond are found again.
// build: -O0 -g -fno-stack-protector
// signal: SIGSEGV
#include <string.h>

static void parse(void) {
    memcpy((char *)__builtin_frame_address(0) + 8, "overflow", 8);
} // frame 0

static void load(void) {
    parse();
}

int main(void) {
    load(); // frame 1
    return 0;
}
