#include "entry/linux/signals/thread_locals.h"

#include "entry/linux/signals/context.h"
#include "target/linux/elf_tables.h"
#include "target/memory.h"

/* The only thread-local with an initial value, and so the first. */
enum { INTACT = 0x63736370 };
static CS_THREAD_LOCAL uint32_t seal = INTACT;

static CS_NOINLINE void reset_thread_locals(void) {
    struct cs_module ours;
    if (!cs_readable((uintptr_t)&seal) || !cs_module_at((uintptr_t)cs_mend_thread_locals, &ours))
        return;
    for (size_t i = 0; i < ours.header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(&ours, i);
        if (segment.p_type == PT_TLS) memset(&seal, 0, segment.p_memsz);
    }
    seal = INTACT;
}

void cs_mend_thread_locals(void) {
    if (cs_peek32((uintptr_t)&seal) == INTACT) return;
    cs_mend_thread_pointer();
    reset_thread_locals();
}
