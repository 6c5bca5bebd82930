/* Calling a function on another stack, and leaving one by a jump. */
#include "arch.h"

#define FUNCTION(name, body)                                                                       \
    __asm__(".text\n.balign 4\n.globl " name "\n.hidden " name "\n.type " name                     \
            ", %function\n" name ":\n.cfi_startproc\n" body ".cfi_endproc\n.size " name            \
            ", . - " name "\n")

FUNCTION("cs_arch_call_on_stack", "stp x29, x30, [sp, -16]!\n"
                                  ".cfi_def_cfa_offset 16\n"
                                  ".cfi_offset x29, -16\n"
                                  ".cfi_offset x30, -8\n"
                                  "mov x29, sp\n"
                                  ".cfi_def_cfa_register x29\n"
                                  "mov sp, x2\n"
                                  "mov x2, x0\n"
                                  "mov x0, x1\n"
                                  "blr x2\n"
                                  "mov sp, x29\n"
                                  "ldp x29, x30, [sp], 16\n"
                                  ".cfi_def_cfa sp, 0\n"
                                  ".cfi_restore x29\n"
                                  ".cfi_restore x30\n"
                                  "ret\n");

/* Moves the registers that a call preserves, with sp in x1, to or from the cs_escape at x0. */
#define MOVE_KEPT(move)                                                                            \
    move " x19, x20, [x0]\n" move " x21, x22, [x0, 16]\n" move " x23, x24, [x0, 32]\n" move        \
         " x25, x26, [x0, 48]\n" move " x27, x28, [x0, 64]\n" move " x29, x30, [x0, 80]\n" move    \
         " d8, d9, [x0, 96]\n" move " d10, d11, [x0, 112]\n" move " d12, d13, [x0, 128]\n" move    \
         " d14, d15, [x0, 144]\n" move " x1, x2, [x0, 160]\n"

FUNCTION("cs_arch_mark_escape", "mov x1, sp\n" MOVE_KEPT("stp") "mov w0, 0\nret\n");
FUNCTION("cs_arch_escape", MOVE_KEPT("ldp") "mov sp, x1\nmov w0, 1\nret\n");
