#include "unwind/operand.h"

#include "unwind/x86/encoding.h"

/* An instruction numbers the first eight registers in another order than 64-bit DWARF does. */
static size_t dwarf_number(unsigned encoded) {
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return CS_WORD == 8 && encoded < CS_COUNT(numbers) ? numbers[encoded] : encoded;
}

bool cs_memory_operand(const struct cs_registers *registers, struct cs_operand *operand) {
    struct cs_x86_instruction instruction;
    if (!cs_x86_split(registers->pc, &instruction) || !instruction.in_memory ||
        instruction.base >= CS_X86_NO_REGISTER ||
        (instruction.indexed && instruction.index == instruction.base))
        return false;
    operand->base = dwarf_number(instruction.base);
    operand->address =
        registers->value[operand->base] + (uintptr_t)(intptr_t)instruction.displacement;
    if (instruction.indexed)
        operand->address += registers->value[dwarf_number(instruction.index)] << instruction.scale;
    return true;
}
