/* The machine context that Linux hands to a signal handler. */
#include "entry/linux/signals/context.h"

/* It would not help: the C library's system calls go through a pointer beside the copy. */
void cs_mend_thread_pointer(void) {}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_ESP];
}
