/* The machine context that Linux hands to a signal handler. */
#include "entry/linux/signals/context.h"

/* It would not help: the C library's system calls go through a pointer beside the copy. */
void cs_mend_thread_pointer(void) {}

uintptr_t *cs_context_register(ucontext_t *context, size_t number) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EAX - number];
}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_ESP];
}

/* The call's result has overwritten its number. */
void cs_context_syscall(const ucontext_t *context, struct cs_interrupted *thread) {
    (void)context;
    (void)thread;
}

void cs_context_repeat_syscall(ucontext_t *context, long number) {
    (void)context;
    (void)number;
}
