/* The frame that the kernel pushes to deliver a signal, and the way from our handler into the
 * program's. CPU/signal_entry.c in this folder implements this.
 *
 * The program's handler is not called: we leave the stack as the kernel would have left it for that
 * handler, and jump. So it has the same room, and the same backtrace, as it has without us. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "arch.h"

/* The assembly code depends on the order of these fields. */
struct cs_handler_entry {
    uintptr_t frame;          /* the stack pointer at a handler's first instruction */
    uintptr_t return_address; /* the code that ends the delivery */
    uintptr_t handler;
    uint64_t mask; /* set only after the change of stack, so that no signal arrives on ours */
};

/* The handler that the kernel knows. It fills in the first two fields of an entry and calls
 * cs_on_signal(). If that returns true it enters a handler as the entry then says. If not, it
 * returns to the kernel. */
void cs_signal_entry(int number, siginfo_t *info, void *context);
bool cs_on_signal(int number, siginfo_t *info, ucontext_t *context, struct cs_handler_entry *entry);

/* A return address for a handler whose return we must see. Unwinders take it for the usual one. It
 * calls cs_on_handler_return(), and then ends the delivery. */
extern const char cs_watched_return[];
void cs_on_handler_return(ucontext_t *context);

ucontext_t *cs_frame_context(uintptr_t frame);
siginfo_t *cs_context_info(const ucontext_t *context);

/* A frame holds pointers into itself. This corrects them in one that was copied `distance` up. */
void cs_frame_moved(uintptr_t frame, uintptr_t distance);

/* For assembly: DWARF unwind rules that say "saved this far above the stack pointer". `sp` is that
 * register's number. Offsets are below 8192. */
#define CS_CFI_SP_PLUS(sp, offset) "0x70 + " #sp ", ((" #offset ") & 127) | 128, (" #offset ") >> 7"
#define CS_CFI_CFA_SAVED(sp, offset) ".cfi_escape 0x0f, 4, " CS_CFI_SP_PLUS(sp, offset) ", 0x06\n"
#define CS_CFI_SAVED(column, sp, offset)                                                           \
    ".cfi_escape 0x10, " #column ", 3, " CS_CFI_SP_PLUS(sp, offset) "\n"

/* For assembly: a symbol that other files of the library can use. */
#define CS_ASM_LABEL(name)                                                                         \
    ".globl " name "\n.hidden " name "\n.type " name ", %function\n" name ":\n"
#define CS_ASM_END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
