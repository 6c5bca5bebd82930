/* A signal frame is the return address, the context, the siginfo, and then the FPU's registers. */
#include "entry/linux/signals/signal_frames.h"

ucontext_t *cs_frame_context(uintptr_t frame) { return (ucontext_t *)(frame + CS_WORD); }

/* The kernel's context ends with a mask of 64 bits, where the C library declares a longer one. */
siginfo_t *cs_context_info(const ucontext_t *context) {
    return (siginfo_t *)((uintptr_t)&context->uc_sigmask + sizeof(uint64_t));
}

void cs_frame_moved(uintptr_t frame, uintptr_t distance) {
    mcontext_t *machine = &cs_frame_context(frame)->uc_mcontext;
    if (machine->fpregs) machine->fpregs = (fpregset_t)((uintptr_t)machine->fpregs + distance);
}

// clang-format off
__asm__(".text\n"
        CS_ASM_LABEL("cs_signal_entry")
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    push %rdi\n"
        "    and $-16, %rsp\n" /* some emulators enter a handler with a misaligned stack */
        "    sub $16, %rsp\n"  /* the entry is built from its last field */
        "    push 8(%rbp)\n"
        "    lea 8(%rbp), %rax\n"
        "    push %rax\n"
        "    mov %rsp, %rcx\n"
        "    call cs_on_signal\n"
        "    test %al, %al\n"
        "    jnz 1f\n"
        "    .cfi_remember_state\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "1:  .cfi_restore_state\n"
        "    mov -8(%rbp), %r8d\n"
        "    mov 8(%rsp), %rcx\n"
        "    mov 16(%rsp), %r9\n"
        "    mov 24(%rsp), %rdx\n"
        "    mov (%rsp), %rax\n"
        "    mov %rcx, (%rax)\n"
        "    mov (%rbp), %rbp\n"
        "    mov %rax, %rsp\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    .cfi_restore %rbp\n"
        "    mov %rdx, -8(%rsp)\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "    mov $14, %eax\n"
        "    mov $2, %edi\n"
        "    lea -8(%rsp), %rsi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    syscall\n"
        "    mov %r8d, %edi\n"
        "    lea 312(%rsp), %rsi\n"
        "    lea 8(%rsp), %rdx\n"
        "    xor %eax, %eax\n"
        "    jmp *%r9\n"
        CS_ASM_END("cs_signal_entry")

        "    .cfi_startproc simple\n"
        "    .cfi_signal_frame\n"
        CS_CFI_CFA_SAVED(7, 160)
        CS_CFI_SAVED(12, 7, 72) CS_CFI_SAVED(13, 7, 80) CS_CFI_SAVED(14, 7, 88) /* r12 to r14 */
        CS_CFI_SAVED(15, 7, 96) CS_CFI_SAVED(6, 7, 120) CS_CFI_SAVED(3, 7, 128) /* r15, rbp, rbx */
        CS_CFI_SAVED(7, 7, 160) CS_CFI_SAVED(16, 7, 168)                        /* rsp, rip */
        "    nop\n" /* unwinders look up the byte before a return address */
        CS_ASM_LABEL("cs_watched_return")
        "    mov %rsp, %rdi\n"
        "    call cs_on_handler_return\n"
        "    mov $15, %eax\n" /* rt_sigreturn() */
        "    syscall\n"
        CS_ASM_END("cs_watched_return"));
// clang-format on
