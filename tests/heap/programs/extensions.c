/* Blocks that pass between malloc() and the allocator's other entry points. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "scenario.h"

#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t, int), *rallocx(void *, size_t, int), *tc_realloc(void *, size_t);
WEAK void sdallocx(void *, size_t, int), dallocx(void *, int), tc_free_sized(void *, size_t);
WEAK size_t sallocx(void *, int), xallocx(void *, size_t, size_t, int), tc_malloc_size(void *);
WEAK void *mi_realloc(void *, size_t), *mi_rezalloc(void *, size_t), mi_free(void *);
WEAK size_t mi_usable_size(void *);
void *__libc_malloc(size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

/* All the blocks live at once, so that no release is covered up by the reuse of its address. */
#define EACH(statement)                                                                            \
    for (char **each = blocks; each < blocks + 200; each++) {                                      \
        char *block = *each;                                                                       \
        statement;                                                                                 \
        *each = block;                                                                             \
    }

static char *blocks[200];

SCENARIO(jemalloc) {
    enum { ZERO = 0x40, ALIGN_256 = 8 };
    EACH(block = malloc(100))
    EACH(sdallocx(block, 100, 0); block = strdup("text"))
    EACH(memset(block + 5, 0, sallocx(block, 0) - 5); assert(xallocx(block, 9000, 0, 0) < 9000))
    EACH(block = rallocx(block, 5000, ZERO | ALIGN_256))
    EACH(assert(!strcmp(block, "text") && !block[4999] && (uintptr_t)block % 256 == 0))
    EACH(assert(!rallocx(block, SIZE_MAX / 2, 0)))
    EACH(dallocx(block, 0); block = mallocx(300, 0))
    EACH(free(block); block = NULL)
}

SCENARIO(tcmalloc) {
    EACH(block = strdup("text"))
    EACH(block = tc_realloc(block, 100))
    EACH(assert(!strcmp(block, "text") && tc_malloc_size(block) >= 100))
    EACH(tc_free_sized(block, 100); block = NULL)
}

SCENARIO(mimalloc) {
    EACH(block = strdup("text"))
    EACH(block = reallocarray(mi_realloc(block, 100), 2, 100))
    EACH(assert(mi_usable_size(block) >= 200); block = mi_rezalloc(block, 3000))
    EACH(assert(!strcmp(block, "text") && !block[2999]); free(block); block = malloc(10))
    EACH(mi_free(block); block = NULL)
}

SCENARIO(glibc) {
    EACH(block = __libc_malloc(100))
    EACH(free(block); block = strdup("text"))
    EACH(block = reallocarray(__libc_realloc(block, 300), 2, 300))
    EACH(assert(!strcmp(block, "text") && !reallocarray(block, SIZE_MAX / 2, 4) && errno == ENOMEM))
    EACH(__libc_free(block); block = NULL)
}

/* Taking an address makes the linker bind that name at once, so this is built only when needed. */
#ifdef PROBES
SCENARIO(probes) {
    assert(!sdallocx && !mallocx && !tc_free_sized && !mi_free);
    assert(!dlsym(RTLD_DEFAULT, "sdallocx") && !dlsym(RTLD_DEFAULT, "mi_free"));
}
#endif
