/* Recognising calls. */
#include "target/memory.h"
#include "unwind/effects.h"

bool cs_arch_follows_call(uintptr_t address, uintptr_t *target) {
    enum { LENGTH = 4, FIRST_PAGE = 4096 };
    *target = 0;
    if (address < FIRST_PAGE || address % LENGTH) return false;
    struct cs_effects call = cs_arch_effects_at(address - LENGTH);
    if (call.flow != CS_FLOW_CALL || (call.target && !cs_readable(call.target))) return false;
    *target = call.target;
    return true;
}
