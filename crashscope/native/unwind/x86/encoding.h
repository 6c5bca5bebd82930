/* Splitting an x86 instruction into its parts. */
#pragma once

#include "base/base.h"

enum { CS_X86_ESCAPE = 0x0f00, CS_X86_VECTOR = 0x1000, CS_X86_NO_REGISTER = 16, CS_X86_IP };

struct cs_x86_instruction {
    uintptr_t end;
    unsigned opcode; /* its last byte, plus CS_X86_ESCAPE or CS_X86_VECTOR for the longer ones */
    unsigned low_register; /* that the opcode's low bits name */
    unsigned reg;          /* the operand in the middle of ModRM; modulo 8, more of the opcode */
    unsigned base;         /* the other operand, or the register that its address starts from */
    unsigned index, scale; /* if `indexed`: the register that is added, and its shift */
    bool in_memory, indexed;
    bool wide; /* its operands are whole registers */
    int32_t displacement, immediate;
};

/* False for what compilers do not emit. */
bool cs_x86_split(uintptr_t address, struct cs_x86_instruction *instruction);
