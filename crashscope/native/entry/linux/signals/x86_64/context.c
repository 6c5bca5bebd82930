/* The machine context that Linux hands to a signal handler, and its calling convention. */
#include <sys/syscall.h>

#include "entry/linux/signals/context.h"
#include "entry/linux/signals/signal_frames.h"
#include "target/memory.h"
#include "unwind/system.h"

void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers) {
    static const unsigned slots[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        registers->value[i] = cs_peek(saved + slots[i] * CS_WORD);
    registers->pc = registers->value[CS_REGISTER_RA];
    registers->known = (1U << CS_REGISTER_COUNT) - 1;
}

uintptr_t cs_signal_frame_offset(uintptr_t pc) {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    bool ends_handler = CS_PEEK_EQUALS(pc, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
    return ends_handler || pc == (uintptr_t)cs_watched_return ? offsetof(ucontext_t, uc_mcontext)
                                                              : 0;
}

/* The C library's syscall() may set errno, which needs the copy. */
void cs_mend_thread_pointer(void) {
    enum { GET_FS = 0x1003 };
    uintptr_t pointer = 0;
    long result = SYS_arch_prctl;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(GET_FS), "S"(&pointer)
                     : "rcx", "r11", "memory");
    if (pointer) *(uintptr_t *)pointer = pointer;
}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

__asm__(".text\n"
        ".globl cs_arch_call_on_stack\n"
        ".hidden cs_arch_call_on_stack\n"
        ".type cs_arch_call_on_stack, @function\n"
        "cs_arch_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    mov %rdi, %rax\n"
        "    mov %rsi, %rdi\n"
        "    call *%rax\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size cs_arch_call_on_stack, . - cs_arch_call_on_stack\n");
