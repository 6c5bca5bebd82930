/* Recognising the frame that Linux pushes for a signal, and reading the registers in it. */
#include <signal.h>
#include <ucontext.h>

#include "target/memory.h"
#include "unwind/signal_frame.h"

uintptr_t cs_extra_signal_return = UINTPTR_MAX;

void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers) {
    static const unsigned slots[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP,
                                     REG_EBP, REG_ESI, REG_EDI, REG_EIP};
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++)
        registers->value[i] = cs_peek(saved + slots[i] * CS_WORD);
    registers->pc = registers->value[CS_REGISTER_RA];
    registers->known = (1U << CS_REGISTER_COUNT) - 1;
}

/* The handler's arguments come first, and there are more of them with SA_SIGINFO. */
uintptr_t cs_signal_frame_offset(uintptr_t pc) {
    /* pop %eax; mov $SYS_sigreturn, %eax; int $0x80 */
    if (CS_PEEK_EQUALS(pc, "\x58\xb8\x77\0\0\0\xcd\x80")) return CS_WORD;
    /* mov $SYS_rt_sigreturn, %eax; int $0x80 */
    if (!CS_PEEK_EQUALS(pc, "\xb8\xad\0\0\0\xcd\x80") && pc != cs_extra_signal_return) return 0;
    return 3 * CS_WORD + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
}
