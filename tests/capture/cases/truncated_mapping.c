// Reads a mapped file that has since been truncated.
// build: -O2 -g -fomit-frame-pointer
// signal: SIGBUS
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) int read_header(const volatile char *data) {
    return data[0]; // frame 0
}

int main(void) {
    int fd = fileno(tmpfile());
    if (ftruncate(fd, 4096)) return 2;
    char *data = mmap(0, 4096, PROT_READ, MAP_SHARED, fd, 0);
    if (ftruncate(fd, 0)) return 2;
    return read_header(data) + 1; // frame 1
}
