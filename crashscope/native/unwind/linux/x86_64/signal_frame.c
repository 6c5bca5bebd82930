/* Recognising the frame that Linux pushes for a signal, and reading the registers in it. */
#include <signal.h>
#include <ucontext.h>

#include "target/memory.h"
#include "unwind/signal_frame.h"

uintptr_t cs_extra_signal_return = UINTPTR_MAX;

void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers) {
    static const unsigned slots[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        registers->value[i] = cs_peek(saved + slots[i] * CS_WORD);
    registers->pc = registers->value[CS_REGISTER_RA];
    registers->known = (1U << CS_REGISTER_COUNT) - 1;
}

uintptr_t cs_signal_frame_offset(uintptr_t pc) {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    bool ends_handler = CS_PEEK_EQUALS(pc, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
    return ends_handler || pc == cs_extra_signal_return ? offsetof(ucontext_t, uc_mcontext) : 0;
}
