/* What stands where a CPU's own file in this folder has nothing to do, or cannot do it. */
#include "entry/linux/signals/context.h"

#define FALLBACK __attribute__((weak))

FALLBACK void cs_reset_cpu_modes(void) {}

/* AArch64 has no such copy. On i386 it would not help, because the C library's system calls go
 * through a pointer beside the copy. */
FALLBACK void cs_mend_thread_pointer(void) {}

/* On AArch64 only a debugger may. */
FALLBACK bool cs_context_single_step(ucontext_t *context, bool on) {
    (void)context, (void)on;
    return false;
}

FALLBACK uintptr_t cs_context_trap_length(int number, int code) {
    (void)number, (void)code;
    return 0;
}

/* The call's result has overwritten its number on i386, and its first argument on AArch64. */
FALLBACK void cs_context_syscall(const ucontext_t *context, struct cs_interrupted *thread) {
    (void)context, (void)thread;
}

FALLBACK void cs_context_repeat_syscall(ucontext_t *context, long number) {
    (void)context, (void)number;
}
