/* Recognising and making calls. */
#include "base/peek.h"

const char *const cs_register_names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                         "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                         "r12", "r13", "r14", "r15", NULL};

/* The length of `call r/m` that starts at `start`, or 0 if something else starts there. */
static uintptr_t indirect_call_length(uintptr_t start) {
    unsigned operand = cs_peek8(start + 1), mode = operand >> 6, base = operand & 7;
    if (cs_peek8(start) != 0xff || (operand >> 3 & 7) != 2) return 0;
    if (mode == 3) return 2;
    bool indexed = base == 4;
    if (indexed) base = cs_peek8(start + 2) & 7;
    uintptr_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return 2 + indexed + displacement;
}

bool cs_arch_follows_call(uintptr_t address, uintptr_t *target) {
    enum { DIRECT_LENGTH = 5, LONGEST = 7, FIRST_PAGE = 4096 };
    *target = 0;
    if (address < FIRST_PAGE || !cs_readable(address - 1)) return false;
    if (cs_peek8(address - DIRECT_LENGTH) == 0xe8) {
        uintptr_t destination = address + (uintptr_t)(int32_t)cs_peek32(address - 4);
        if (cs_readable(destination)) {
            *target = destination;
            return true;
        }
    }
    for (uintptr_t length = 2; length <= LONGEST; length++)
        if (indirect_call_length(address - length) == length) return true;
    return false;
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
