/* The table of the loads that may fault, which CS_MAY_FAULT() fills. */
#include "target/memory.h"

/* Each offset is relative to its own address. */
struct fixup {
    int32_t load, resumption;
};

extern const struct fixup first_fixup[] __asm__("__start_cs_fixups");
extern const struct fixup last_fixup[] __asm__("__stop_cs_fixups");

uintptr_t cs_peek_resumption(uintptr_t pc) {
    for (const struct fixup *fixup = first_fixup; fixup != last_fixup; fixup++)
        if ((uintptr_t)&fixup->load + (uintptr_t)fixup->load == pc)
            return (uintptr_t)&fixup->resumption + (uintptr_t)fixup->resumption;
    return 0;
}
