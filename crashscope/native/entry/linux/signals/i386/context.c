/* The machine context that Linux hands to a signal handler, and its calling convention. */
#include "entry/linux/signals/context.h"
#include "entry/linux/signals/signal_frames.h"
#include "target/memory.h"

void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers) {
    static const unsigned slots[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP,
                                     REG_EBP, REG_ESI, REG_EDI, REG_EIP};
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        registers->value[i] = cs_peek(saved + slots[i] * CS_WORD);
    registers->pc = registers->value[CS_REGISTER_RA];
    registers->known = (1U << CS_REGISTER_COUNT) - 1;
}

/* The handler's arguments come first, and there are more of them with SA_SIGINFO. */
uintptr_t cs_signal_frame_offset(uintptr_t pc) {
    /* pop %eax; mov $SYS_sigreturn, %eax; int $0x80 */
    if (CS_PEEK_EQUALS(pc, "\x58\xb8\x77\0\0\0\xcd\x80")) return CS_WORD;
    /* mov $SYS_rt_sigreturn, %eax; int $0x80 */
    if (!CS_PEEK_EQUALS(pc, "\xb8\xad\0\0\0\xcd\x80") && pc != (uintptr_t)cs_watched_return)
        return 0;
    return 3 * CS_WORD + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
}

/* It would not help: every system call goes through a pointer that lies beside the copy. */
void cs_mend_thread_pointer(void) {}

uintptr_t *cs_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EIP];
}

uintptr_t cs_context_sp(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_ESP];
}

__asm__(".text\n"
        ".globl cs_arch_call_on_stack\n"
        ".hidden cs_arch_call_on_stack\n"
        ".type cs_arch_call_on_stack, @function\n"
        "cs_arch_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %ebp\n"
        "    .cfi_def_cfa_offset 8\n"
        "    .cfi_offset %ebp, -8\n"
        "    mov %esp, %ebp\n"
        "    .cfi_def_cfa_register %ebp\n"
        "    mov 16(%ebp), %esp\n"
        "    sub $12, %esp\n"
        "    push 12(%ebp)\n"
        "    call *8(%ebp)\n"
        "    leave\n"
        "    .cfi_def_cfa %esp, 4\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size cs_arch_call_on_stack, . - cs_arch_call_on_stack\n");
