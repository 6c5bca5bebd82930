/* A signal frame has the address of the thread's last fault, even where it has no siginfo_t. */
#include <signal.h>
#include <ucontext.h>

#include "entry/outside/death.h"
#include "target/mappings.h"
#include "target/memory.h"

const size_t cs_saved_pc_offset = offsetof(mcontext_t, pc);

bool cs_read_saved_fault(uintptr_t saved, struct cs_fault *fault) {
    bool follows_system_call = CS_PEEK_EQUALS(fault->registers.pc - 4, "\x01\0\0\xd4");
    if (follows_system_call || (fault->number != SIGSEGV && fault->number != SIGBUS)) return false;
    fault->address = cs_peek(saved + offsetof(mcontext_t, fault_address));
    fault->code = cs_mapping_at(fault->address) ? SEGV_ACCERR : SEGV_MAPERR;
    if (fault->number == SIGBUS) fault->code = BUS_ADRERR;
    return true;
}
