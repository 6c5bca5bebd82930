/* The machine context that Linux hands to a signal handler. */
#include "entry/linux/signals/context.h"

uintptr_t *cs_context_register(ucontext_t *context, size_t number) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EAX - number];
}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_ESP];
}
