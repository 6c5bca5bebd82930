/* What an exception's record says. crashscope/dump/windows.py knows these names. */
#include "entry/windows/exceptions/handler.h"

static const struct kind {
    DWORD code;
    bool by_hardware;
    const char *name, *description;
} kinds[] = {
#define HARDWARE(name, description) {name, true, #name, description}
    HARDWARE(EXCEPTION_ACCESS_VIOLATION, "Access violation"),
    HARDWARE(EXCEPTION_STACK_OVERFLOW, "Stack overflow"),
    HARDWARE(EXCEPTION_GUARD_PAGE, "Guard page violation"),
    HARDWARE(EXCEPTION_IN_PAGE_ERROR, "Page error"),
    HARDWARE(EXCEPTION_DATATYPE_MISALIGNMENT, "Misaligned access"),
    HARDWARE(EXCEPTION_ILLEGAL_INSTRUCTION, "Illegal instruction"),
    HARDWARE(EXCEPTION_PRIV_INSTRUCTION, "Privileged instruction"),
    HARDWARE(EXCEPTION_BREAKPOINT, "Breakpoint"),
    HARDWARE(EXCEPTION_INT_DIVIDE_BY_ZERO, "Integer division by zero"),
    HARDWARE(EXCEPTION_INT_OVERFLOW, "Integer overflow"),
    HARDWARE(EXCEPTION_FLT_DIVIDE_BY_ZERO, "Floating point exception"),
    HARDWARE(EXCEPTION_FLT_OVERFLOW, "Floating point exception"),
    HARDWARE(EXCEPTION_FLT_UNDERFLOW, "Floating point exception"),
    HARDWARE(EXCEPTION_FLT_INEXACT_RESULT, "Floating point exception"),
    HARDWARE(EXCEPTION_FLT_INVALID_OPERATION, "Floating point exception"),
    {0xc0000374, false, "STATUS_HEAP_CORRUPTION", "Heap corruption"},
    {0xc0000409, false, "STATUS_STACK_BUFFER_OVERRUN", "Failed security check"},
    {0xc0000417, false, "STATUS_INVALID_CRUNTIME_PARAMETER", "Invalid parameter"},
    {CS_MSVC_THROW, false, "CPP_EXCEPTION", "Uncaught C++ exception"},
    {CS_GCC_THROW, false, "CPP_EXCEPTION", "Uncaught C++ exception"},
    {0, false, "EXCEPTION", "Unhandled exception"},
};

static const struct kind *kind_of(DWORD code) {
    const struct kind *kind = kinds;
    while (kind->code && kind->code != code) kind++;
    return kind;
}

bool cs_is_hardware_exception(DWORD code) { return kind_of(code)->by_hardware; }

void cs_name_exception(struct cs_fault *fault, DWORD code) {
    fault->name = kind_of(code)->name;
    fault->description = kind_of(code)->description;
    fault->number = (int)code;
}

void cs_describe_exception(struct cs_fault *fault, void *exception_pointers) {
    const EXCEPTION_POINTERS *exception = exception_pointers;
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    DWORD code = record->ExceptionCode;
    cs_name_exception(fault, code);
    cs_context_read(exception->ContextRecord, &fault->registers);
    if (code == EXCEPTION_BREAKPOINT) fault->registers.pc = (uintptr_t)record->ExceptionAddress;
    fault->address = fault->registers.pc;
    if (record->NumberParameters >= 2 &&
        (code == EXCEPTION_ACCESS_VIOLATION || code == EXCEPTION_STACK_OVERFLOW ||
         code == EXCEPTION_GUARD_PAGE || code == EXCEPTION_IN_PAGE_ERROR)) {
        uintptr_t access = record->ExceptionInformation[0];
        fault->address = record->ExceptionInformation[1];
        fault->access = access == EXCEPTION_EXECUTE_FAULT ? "execute"
                        : access == EXCEPTION_WRITE_FAULT ? "write"
                                                          : "read";
    }
    cs_describe_thrown(fault, record);
}
