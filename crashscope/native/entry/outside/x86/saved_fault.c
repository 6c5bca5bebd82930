/* The kernel fills in a signal frame's siginfo_t only for a handler that asks for it, and
 * faulthandler does not. But it always saves what the CPU said of the thread's last trap. */
#include <signal.h>
#include <ucontext.h>

#include "entry/outside/death.h"
#include "target/mappings.h"
#include "target/memory.h"

enum { DIVISION = 0, INVALID_OPCODE = 6, PROTECTION = 13, PAGE_FAULT = 14 };

/* It follows the error code on i386, and lies three words before that on x86-64. */
const size_t cs_saved_pc_offset = (REG_ERR + (CS_WORD == 8 ? -3 : 1)) * CS_WORD;

static void read_page_fault(uintptr_t saved, struct cs_fault *fault) {
    /* The address is the last of the words, after the saved signal mask. */
    enum { ADDRESS = CS_WORD == 8 ? 22 : 21, WRITE = 1 << 1, FETCH = 1 << 4 };
    uintptr_t error = cs_peek(saved + REG_ERR * CS_WORD);
    fault->address = cs_peek(saved + ADDRESS * CS_WORD);
    fault->access = error & FETCH ? "execute" : error & WRITE ? "write" : "read";
    fault->code = cs_mapping_at(fault->address) ? SEGV_ACCERR : SEGV_MAPERR;
    if (fault->number == SIGBUS)
        fault->code = BUS_ADRERR;
    else
        fault->number = SIGSEGV;
}

static bool follows_system_call(uintptr_t pc) {
    return CS_PEEK_EQUALS(pc - 2, "\x0f\x05") || CS_PEEK_EQUALS(pc - 2, "\xcd\x80");
}

/* The last trap may be an old one, if this signal was sent. Such a signal mostly finds the thread
 * in a system call, where no fault happens. */
bool cs_read_saved_fault(uintptr_t saved, struct cs_fault *fault) {
    uintptr_t trap = cs_peek(saved + REG_TRAPNO * CS_WORD);
    if (follows_system_call(fault->registers.pc)) return false;
    if (trap == PAGE_FAULT) {
        read_page_fault(saved, fault);
    } else if (trap == PROTECTION) {
        fault->number = SIGSEGV;
        fault->code = SI_KERNEL;
    } else if (trap == INVALID_OPCODE) {
        fault->number = SIGILL;
        fault->code = ILL_ILLOPN;
        fault->address = fault->registers.pc;
    } else if (trap == DIVISION && fault->number == SIGFPE) { /* 0 also stands for no trap yet */
        fault->code = FPE_INTDIV;
        fault->address = fault->registers.pc;
    }
    return fault->code;
}
