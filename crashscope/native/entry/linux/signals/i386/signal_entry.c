/* A signal frame is the return address, the handler's three arguments, the siginfo, the context,
 * and then the FPU's registers. */
#include "entry/linux/signals/signal_frames.h"

enum { INFO_ARGUMENT = 2, CONTEXT_ARGUMENT = 3, FIRST_WORDS = 4 };

ucontext_t *cs_frame_context(uintptr_t frame) {
    return (ucontext_t *)(frame + FIRST_WORDS * CS_WORD + sizeof(siginfo_t));
}

siginfo_t *cs_context_info(const ucontext_t *context) { return (siginfo_t *)context - 1; }

void cs_frame_moved(uintptr_t frame, uintptr_t distance) {
    mcontext_t *machine = &cs_frame_context(frame)->uc_mcontext;
    ((uintptr_t *)frame)[INFO_ARGUMENT] += distance;
    ((uintptr_t *)frame)[CONTEXT_ARGUMENT] += distance;
    if (machine->fpregs) machine->fpregs = (fpregset_t)((uintptr_t)machine->fpregs + distance);
}

// clang-format off
__asm__(".text\n"
        CS_ASM_LABEL("cs_signal_entry")
        "    .cfi_startproc\n"
        "    push %ebp\n"
        "    .cfi_def_cfa_offset 8\n"
        "    .cfi_offset %ebp, -8\n"
        "    mov %esp, %ebp\n"
        "    .cfi_def_cfa_register %ebp\n"
        "    and $-16, %esp\n"
        "    sub $24, %esp\n" /* the entry is built from its last field */
        "    push 4(%ebp)\n"
        "    lea 4(%ebp), %eax\n"
        "    push %eax\n"
        "    push %esp\n"
        "    push 16(%ebp)\n"
        "    push 12(%ebp)\n"
        "    push 8(%ebp)\n"
        "    call cs_on_signal\n"
        "    test %al, %al\n"
        "    jnz 1f\n"
        "    .cfi_remember_state\n"
        "    leave\n"
        "    .cfi_def_cfa %esp, 4\n"
        "    ret\n"
        "1:  .cfi_restore_state\n"
        "    mov 16(%esp), %eax\n"
        "    mov 20(%esp), %ecx\n"
        "    mov %ecx, (%eax)\n"
        "    mov 24(%esp), %edi\n"
        "    mov 28(%esp), %ecx\n"
        "    mov 32(%esp), %edx\n"
        "    mov (%ebp), %ebp\n"
        "    mov %eax, %esp\n"
        "    .cfi_def_cfa %esp, 4\n"
        "    .cfi_restore %ebp\n"
        "    push %edx\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "    push %ecx\n"
        "    .cfi_def_cfa_offset 12\n"
        "    mov $175, %eax\n"
        "    mov $2, %ebx\n"
        "    mov %esp, %ecx\n"
        "    xor %edx, %edx\n"
        "    mov $8, %esi\n"
        "    int $0x80\n"
        "    add $8, %esp\n"
        "    .cfi_def_cfa_offset 4\n"
        "    mov 4(%esp), %eax\n" /* the kernel passes the arguments in registers as well */
        "    mov 8(%esp), %edx\n"
        "    mov 12(%esp), %ecx\n"
        "    jmp *%edi\n"
        CS_ASM_END("cs_signal_entry")

        "    .cfi_startproc simple\n"
        "    .cfi_signal_frame\n"
        CS_CFI_CFA_SAVED(4, 188)
        CS_CFI_SAVED(7, 4, 176) CS_CFI_SAVED(6, 4, 180) CS_CFI_SAVED(5, 4, 184) /* edi, esi, ebp */
        CS_CFI_SAVED(4, 4, 188) CS_CFI_SAVED(3, 4, 192) CS_CFI_SAVED(8, 4, 216) /* esp, ebx, eip */
        "    nop\n" /* unwinders look up the byte before a return address */
        CS_ASM_LABEL("cs_watched_return")
        "    lea 140(%esp), %eax\n"
        "    mov %eax, (%esp)\n"
        "    call cs_on_handler_return\n"
        "    mov $173, %eax\n" /* rt_sigreturn() */
        "    int $0x80\n"
        CS_ASM_END("cs_watched_return"));
// clang-format on
