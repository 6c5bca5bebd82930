// Passes NULL to strlen, so the fault is in frameless libc assembly.
// build: -O0 -g -fno-omit-frame-pointer
// signal: SIGSEGV
#include <string.h>

static const char *volatile name;

static size_t name_length(void) {
    return strlen(name); // frame 0
}

int main(void) {
    return (int)name_length(); // frame 1
}
