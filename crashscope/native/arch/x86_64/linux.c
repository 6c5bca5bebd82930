/* The machine context that Linux hands to a signal handler. */
#include "os/linux/context.h"

void cs_context_read(const ucontext_t *context, struct cs_registers *registers) {
    static const int slots[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        registers->value[i] = (uintptr_t)context->uc_mcontext.gregs[slots[i]];
    registers->pc = registers->value[CS_REGISTER_RA];
    registers->known = (1U << CS_REGISTER_COUNT) - 1;
}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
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
