// Faults in a callback of generated i386 code that keeps the ebp chain.
// build: -O0 -g -fno-omit-frame-pointer
// signal: SIGSEGV
#include <string.h>
#include <sys/mman.h>

typedef void (*callback)(void);

static const unsigned char code[] = {
    0x55,             // push %ebp
    0x89, 0xe5,       // mov %esp, %ebp
    0x83, 0xec, 0x28, // sub $40, %esp
    0xff, 0x55, 0x08, // call *8(%ebp)
    0xc9,             // leave
    0xc3,             // ret
};

static int *volatile target;

static void runtime_helper(void) {
    *target = 1; // frame 0
}

static void enter(void *compiled) {
    ((void (*)(callback))compiled)(runtime_helper); // frame 1
}

int main(void) {
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    enter(page); // frame 2
    return 0;
}
