/* Recognising calls. */
#include "target/memory.h"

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
