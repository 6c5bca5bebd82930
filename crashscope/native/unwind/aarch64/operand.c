#include "unwind/operand.h"

/* Every fault comes with its address, and no vector instruction insists on alignment. */
bool cs_memory_operand(const struct cs_registers *registers, struct cs_operand *operand) {
    (void)registers, (void)operand;
    return false;
}
