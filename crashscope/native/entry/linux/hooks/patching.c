#include "entry/linux/hooks/patching.h"

#include <sys/mman.h>
#include <unistd.h>

#include "os/linux/kernel.h"
#include "target/linux/elf_tables.h"

/* The read-only pages that are writable for the moment. Neighbouring slots share one change. */
static struct {
    uintptr_t start, end;
    int access;
} opened;

void cs_patching_end(void) {
    if (opened.end) CS_SYSCALL(mprotect, opened.start, opened.end - opened.start, opened.access);
    opened.start = opened.end = 0;
}

/* The kernel is asked to add 0 to the word, which fails if the page is read-only. */
static bool is_writable(uintptr_t slot) {
    enum { WAKE_OP = 5, ADD_NOTHING = 1 << 28 };
    return CS_SYSCALL(futex, slot, WAKE_OP | CS_FUTEX_PRIVATE, 0, 0, slot, ADD_NOTHING) >= 0;
}

static bool make_writable(const struct cs_module *module, uintptr_t slot) {
    if (cs_within(slot, opened.start, opened.end)) return true;
    uintptr_t page_size = (uintptr_t)getpagesize();
    ElfW(Phdr) segment = cs_elf_segment_at(module, PT_LOAD, slot);
    if (segment.p_flags & PF_W) segment = cs_elf_segment_at(module, PT_GNU_RELRO, slot);
    uintptr_t start = module->bias + segment.p_vaddr, end = start + segment.p_memsz;
    if (segment.p_type == PT_LOAD) end += page_size - 1; /* the loader seals only whole pages */
    if (segment.p_flags & PF_X) { /* as little code as can be is made writable */
        start = slot;
        end = slot + page_size;
    }
    if (!segment.p_type || slot >= (end & -page_size)) return true;
    /* The headers do not always hold. On AArch64, musl leaves its own table writable and gives the
     * rest of that page to malloc(), so we must not seal it. */
    if (is_writable(slot)) return true;

    cs_patching_end();
    opened.start = start & -page_size;
    opened.end = end & -page_size;
    opened.access = PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0);
    if (CS_SYSCALL(mprotect, opened.start, opened.end - opened.start, opened.access | PROT_WRITE) ==
        0)
        return true;
    cs_patching_end();
    return false;
}

void cs_patch(const struct cs_module *module, uintptr_t slot, uintptr_t value) {
    if (make_writable(module, slot)) atomic_store((_Atomic uintptr_t *)slot, value);
}
