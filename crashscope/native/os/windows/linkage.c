/* What an ELF toolchain provides by itself: the bounds of sections, and thread-local variables. */
#include "os/windows/system.h"

#define BOUND(section, flags, name, end, letter)                                                   \
    ".section " section "$" name "_" letter ", \"" flags "\"\n.balign 4\n"                         \
    ".globl __" end "_" name "\n__" end "_" name ":\n"
#define BOUNDS(section, flags, name)                                                               \
    BOUND(section, flags, name, "start", "a") BOUND(section, flags, name, "stop", "z")

__asm__(BOUNDS(".rdata", "dr", "cs_fixups") ".text");

/* MinGW's gcc reaches each thread-local variable through this function. Its own version calls
 * malloc, so ours deals out the system's thread-local block instead. All start as zero. */
struct variable {
    size_t size, alignment;
    _Atomic uintptr_t offset; /* 0 until the first use */
    const void *initial_value;
};

enum { BLOCK_SIZE = 512, ALIGNMENT = 16 };

__attribute__((section(".tls$CS"))) static _Alignas(ALIGNMENT) char template_block[BLOCK_SIZE];
static _Alignas(ALIGNMENT) char spare_block[BLOCK_SIZE];

extern const IMAGE_TLS_DIRECTORY _tls_used;
extern ULONG _tls_index;

static CS_NOINLINE uintptr_t place(struct variable *variable) {
    static _Atomic uintptr_t used = ALIGNMENT;
    uintptr_t size = (variable->size + ALIGNMENT - 1) & -(uintptr_t)ALIGNMENT;
    uintptr_t offset = atomic_fetch_add(&used, size), none = 0;
    if (offset + size > BLOCK_SIZE || variable->initial_value) __builtin_trap();
    return atomic_compare_exchange_strong(&variable->offset, &none, offset) ? offset : none;
}

void *__emutls_get_address(void *object) {
    struct variable *variable = object;
    uintptr_t offset = atomic_load_explicit(&variable->offset, memory_order_relaxed);
    if (CS_UNLIKELY(!offset)) offset = place(variable);
    char **blocks = (char **)*cs_teb_field(CS_TEB_THREAD_LOCALS);
    if (CS_UNLIKELY(!blocks)) return spare_block + offset;
    return blocks[_tls_index] + ((uintptr_t)template_block - _tls_used.StartAddressOfRawData) +
           offset;
}
