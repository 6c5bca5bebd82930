// Faults in a callback of generated aarch64 code that keeps the x29 chain.
// build: -O0 -g -fno-omit-frame-pointer
// signal: SIGSEGV
#include <string.h>
#include <sys/mman.h>

typedef void (*callback)(void);

static const unsigned code[] = {
    0xa9bd7bfd, // stp x29, x30, [sp, -48]!
    0x910003fd, // mov x29, sp
    0xd63f0000, // blr x0
    0xa8c37bfd, // ldp x29, x30, [sp], 48
    0xd65f03c0, // ret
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
    __builtin___clear_cache(page, (char *)page + sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    enter(page); // frame 2
    return 0;
}
