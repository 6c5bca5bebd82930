/* The machine context that Linux hands to a signal handler. */
#include "entry/linux/signals/context.h"
#include "os/linux/kernel.h"

void cs_mend_thread_pointer(void) {
    enum { GET_FS = 0x1003 };
    uintptr_t pointer = 0;
    CS_SYSCALL(arch_prctl, GET_FS, &pointer);
    if (pointer) *(uintptr_t *)pointer = pointer;
}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}
