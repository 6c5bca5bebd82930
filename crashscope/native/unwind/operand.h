/* The memory that an instruction is about to touch. Each CPU's folder implements this. */
#pragma once

#include "arch.h"

struct cs_operand {
    uintptr_t address;
    size_t base; /* the DWARF number of a register that is added to it just once */
};

/* For the instruction at the registers' `pc`. False if it has no such operand, or if this CPU's
 * faults tell all that we need. */
bool cs_memory_operand(const struct cs_registers *registers, struct cs_operand *operand);
