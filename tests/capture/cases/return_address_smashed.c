// Returns to an address that text has overwritten; the callers beyond are found again.
// build: -O0 -g -fno-stack-protector
// signal: SIGSEGV
#include <string.h>

static void parse(void) {
    memcpy((char *)__builtin_frame_address(0) + sizeof(void *), "overflow", sizeof(void *));
} // frame 0

static void load(void) {
    parse();
}

int main(void) {
    load(); // frame 1
    return 0;
}
