/* A signal frame is the siginfo, the context with its list of records, and a frame record. */
#include "entry/linux/signals/context.h"
#include "entry/linux/signals/signal_frames.h"

ucontext_t *cs_frame_context(uintptr_t frame) { return (ucontext_t *)(frame + sizeof(siginfo_t)); }

siginfo_t *cs_context_info(const ucontext_t *context) { return (siginfo_t *)context - 1; }

/* Long vector registers do not fit the context. One record then points to where the list goes on.
 */
void cs_frame_moved(uintptr_t frame, uintptr_t distance) {
    enum { EXTRA_SPACE = 0x45585401 };
    uintptr_t *pointer = cs_context_record(cs_frame_context(frame), EXTRA_SPACE);
    if (pointer) *pointer += distance;
}

// clang-format off
__asm__(".text\n.balign 4\n"
        CS_ASM_LABEL("cs_signal_entry")
        "    .cfi_startproc\n"
        "    hint #34\n" /* bti c */
        "    stp x29, x30, [sp, -64]!\n"
        "    .cfi_def_cfa_offset 64\n"
        "    .cfi_offset x29, -64\n"
        "    .cfi_offset x30, -56\n"
        "    mov x29, sp\n"
        "    add x3, sp, 64\n"
        "    stp x3, x30, [sp, 16]\n"
        "    str x0, [sp, 48]\n"
        "    add x3, sp, 16\n"
        "    bl cs_on_signal\n"
        "    tbnz w0, 0, 1f\n"
        "    .cfi_remember_state\n"
        "    ldp x29, x30, [sp], 64\n"
        "    .cfi_def_cfa_offset 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "1:  .cfi_restore_state\n"
        "    ldp x9, x30, [sp, 16]\n"
        "    ldp x16, x10, [sp, 32]\n"
        "    ldr x11, [sp, 48]\n"
        "    ldr x29, [sp]\n" /* the frame record has moved with the frame */
        "    add x12, sp, 64\n"
        "    sub x29, x29, x12\n"
        "    add x29, x29, x9\n"
        "    sub sp, x9, 16\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    str x10, [sp]\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "    mov x8, 135\n"
        "    mov x0, 2\n"
        "    mov x1, sp\n"
        "    mov x2, 0\n"
        "    mov x3, 8\n"
        "    svc 0\n"
        "    add sp, sp, 16\n"
        "    .cfi_def_cfa_offset 0\n"
        "    mov x0, x11\n"
        "    mov x1, sp\n"
        "    add x2, sp, 128\n"
        "    br x16\n"
        CS_ASM_END("cs_signal_entry")

        "    .cfi_startproc simple\n"
        "    .cfi_signal_frame\n"
        CS_CFI_CFA_SAVED(31, 560)
        CS_CFI_SAVED(19, 31, 464) CS_CFI_SAVED(20, 31, 472) CS_CFI_SAVED(21, 31, 480)
        CS_CFI_SAVED(22, 31, 488) CS_CFI_SAVED(23, 31, 496) CS_CFI_SAVED(24, 31, 504)
        CS_CFI_SAVED(25, 31, 512) CS_CFI_SAVED(26, 31, 520) CS_CFI_SAVED(27, 31, 528)
        CS_CFI_SAVED(28, 31, 536) CS_CFI_SAVED(29, 31, 544)
        CS_CFI_SAVED(30, 31, 568) /* the pc, since this column is the return address */
        "    nop\n" /* unwinders look up the byte before a return address */
        CS_ASM_LABEL("cs_watched_return")
        "    add x0, sp, 128\n"
        "    bl cs_on_handler_return\n"
        "    mov x8, 139\n" /* rt_sigreturn() */
        "    svc 0\n"
        CS_ASM_END("cs_watched_return"));
// clang-format on
