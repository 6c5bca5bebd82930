/* The machine context that Linux hands to a signal handler. */
#include "entry/linux/signals/context.h"
#include "target/memory.h"

uintptr_t *cs_context_register(ucontext_t *context, size_t number) {
    return (uintptr_t *)&context->uc_mcontext.regs[number];
}

uintptr_t *cs_context_pc(ucontext_t *context) { return (uintptr_t *)&context->uc_mcontext.pc; }

uintptr_t cs_context_sp(const ucontext_t *context) { return context->uc_mcontext.sp; }

/* A record begins with its tag and its size. */
uintptr_t *cs_context_record(const ucontext_t *context, uint32_t tag) {
    const mcontext_t *machine = &context->uc_mcontext;
    uintptr_t record = (uintptr_t)machine->__reserved, end = record + sizeof machine->__reserved;
    for (uint32_t size; record < end && (size = cs_peek32(record + 4)); record += size)
        if (cs_peek32(record) == tag) return (uintptr_t *)(record + 8);
    return NULL;
}

const char *cs_context_access(const ucontext_t *context) {
    enum { INSTRUCTION_ABORT = 0x20, MISALIGNED_PC = 0x22, DATA_ABORT = 0x24, WRITE = 1 << 6 };
    enum { SYNDROME = 0x45535201 };
    const uintptr_t *syndrome = cs_context_record(context, SYNDROME);
    uint64_t bits = syndrome ? *syndrome : 0, kind = bits >> 26 & 0x3f;
    if (kind == INSTRUCTION_ABORT || kind == MISALIGNED_PC) return "execute";
    return kind != DATA_ABORT ? NULL : bits & WRITE ? "write" : "read";
}
