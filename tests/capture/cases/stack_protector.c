// Overruns a local buffer, destroying both the canary and the return address.
// build: -O2 -g -fomit-frame-pointer -fstack-protector-all -U_FORTIFY_SOURCE
// signal: SIGABRT
#include <string.h>

static volatile size_t length = 96;

__attribute__((noinline)) void fill(char *buffer) {
    memset(buffer, 'A', length);
}

__attribute__((noinline)) void parse(void) {
    char buffer[16];
    fill(buffer);
} // frame 0

int main(void) {
    parse();
    return 0;
}
