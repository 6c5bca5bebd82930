/* What Linux says of a fault on either kind of x86. */
#include <x86intrin.h>

#include "entry/linux/signals/context.h"

void cs_reset_cpu_modes(void) {
    enum { CHECK_ALIGNMENT = 1 << 18 };
    if (__readeflags() & CHECK_ALIGNMENT) __writeeflags(__readeflags() ^ CHECK_ALIGNMENT);
}

bool cs_context_single_step(ucontext_t *context, bool on) {
    enum { TRAP_FLAG = 1 << 8 };
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    return true;
}

const char *cs_context_access(const ucontext_t *context) {
    enum { PAGE_FAULT = 14, WRITE = 1 << 1, FETCH = 1 << 4 };
    if (context->uc_mcontext.gregs[REG_TRAPNO] != PAGE_FAULT) return NULL;
    greg_t error = context->uc_mcontext.gregs[REG_ERR];
    return error & FETCH ? "execute" : error & WRITE ? "write" : "read";
}

uintptr_t cs_context_trap_length(int number, int code) {
    return number == SIGTRAP && code == SI_KERNEL; /* int3 */
}
