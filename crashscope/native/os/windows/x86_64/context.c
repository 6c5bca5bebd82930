/* The machine context that Windows hands to an exception handler. */
#include "os/windows/system.h"

void cs_context_read(const CONTEXT *c, struct cs_registers *registers) {
    *registers = (struct cs_registers){
        .pc = c->Rip,
        .known = (1U << CS_REGISTER_COUNT) - 1,
        .value = {c->Rax, c->Rdx, c->Rcx, c->Rbx, c->Rsi, c->Rdi, c->Rbp, c->Rsp, c->R8, c->R9,
                  c->R10, c->R11, c->R12, c->R13, c->R14, c->R15, c->Rip},
    };
}

void cs_context_return_to(CONTEXT *context, const CONTEXT *saved) {
    memcpy(&context->Rax, &saved->Rax, offsetof(CONTEXT, Rip) + CS_WORD - offsetof(CONTEXT, Rax));
    memcpy(context->FltSave.XmmRegisters, saved->FltSave.XmmRegisters,
           sizeof saved->FltSave.XmmRegisters);
}
