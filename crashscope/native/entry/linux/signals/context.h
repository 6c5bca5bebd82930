/* The registers in a signal handler's context. The folder of each CPU has a context.c for it. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "target/linux/thread_requests.h"
#include "unwind/signal_frame.h"

CS_INLINE void cs_context_read(const ucontext_t *context, struct cs_registers *registers) {
    cs_read_signal_frame((uintptr_t)&context->uc_mcontext, registers);
}

/* Undoes any setting of the interrupted code that a handler inherits and cannot run with. */
void cs_reset_cpu_modes(void);

/* Where thread-locals are addressed through a copy of the thread pointer, writes that anew. */
void cs_mend_thread_pointer(void);

/* Has a SIGTRAP follow each instruction, or no longer. False if the CPU cannot do that. */
bool cs_context_single_step(ucontext_t *context, bool on);

/* The general register with this DWARF number. */
uintptr_t *cs_context_register(ucontext_t *context, size_t number);

uintptr_t *cs_context_pc(ucontext_t *context);
uintptr_t cs_context_sp(const ucontext_t *context);

/* On ARM, tagged records follow the registers. Gives the content of one, or NULL. */
uintptr_t *cs_context_record(const ucontext_t *context, uint32_t tag);

/* "read", "write" or "execute" after a page fault; else NULL. */
const char *cs_context_access(const ucontext_t *context);

/* How far the instruction pointer has moved past an instruction that raised this signal. */
uintptr_t cs_context_trap_length(int number, int code);

/* Fills in the system call that the signal interrupted, where the context tells. */
void cs_context_syscall(const ucontext_t *context, struct cs_interrupted *thread);

/* If that call is about to fail with EINTR, has it made again instead. */
void cs_context_repeat_syscall(ucontext_t *context, long number);
