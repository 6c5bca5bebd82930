/* Recognising the frame that Linux pushes for a signal, and reading the registers in it. */
#include <signal.h>
#include <ucontext.h>

#include "target/memory.h"
#include "unwind/signal_frame.h"

uintptr_t cs_extra_signal_return = UINTPTR_MAX;

void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers) {
    /* sp follows x30, as it does in DWARF. */
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        registers->value[i] = cs_peek(saved + offsetof(mcontext_t, regs) + i * CS_WORD);
    registers->pc = cs_peek(saved + offsetof(mcontext_t, pc));
    registers->known = (1ULL << CS_REGISTER_COUNT) - 1;
}

uintptr_t cs_signal_frame_offset(uintptr_t pc) {
    /* mov x8, SYS_rt_sigreturn; svc 0 */
    if (!CS_PEEK_EQUALS(pc, "\x68\x11\x80\xd2\x01\0\0\xd4") && pc != cs_extra_signal_return)
        return 0;
    return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
}
