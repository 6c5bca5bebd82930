/* The C++ exception that ends a program. Runtimes are mostly linked statically here, so it is read
 * from the record with which it was thrown. */
#include "capture/sections/gcc_exception.h"
#include "entry/windows/exceptions/handler.h"
#include "target/memory.h"
#include "unwind/rules.h"
#include "unwind/walk.h"

enum { MOST_BASES = 32 };

/* gcc's runtime aborts after the record is gone, but with the frame that threw still in place.
 * First it throws the exception once more, to print it, so two are kept. */
static CS_THREAD_LOCAL struct throw {
    uintptr_t unwinding;
    struct cs_caller thrower;
}
throws[2];

void cs_notice_throw(const EXCEPTION_POINTERS *exception) {
    const CONTEXT *context = exception->ContextRecord;
    if (exception->ExceptionRecord->ExceptionCode != CS_GCC_THROW) return;
    struct cs_caller frame = {context->Rip, context->Rsp, context->Rbp};
    /* Out of RaiseException() and _Unwind_RaiseException(). */
    if (!cs_step(&frame) || !cs_step(&frame)) return;
    throws[1] = throws[0];
    throws[0] = (struct throw){exception->ExceptionRecord->ExceptionInformation[0], frame};
}

/* The unwinder's part of an exception whose throwing frame is in this stack, or 0. */
static uintptr_t still_thrown(const struct cs_registers *registers) {
    enum { DEEPEST = 24, LAST_CALLS = 32 };
    struct cs_walk walk = cs_walk_from(registers, CS_BY_CONTEXT);
    for (int depth = 0; throws->unwinding && depth < DEEPEST && cs_walk_step(&walk); depth++)
        for (const struct throw *each = throws; each < throws + CS_COUNT(throws); each++)
            if (cs_walk_sp(&walk) == each->thrower.sp &&
                walk.registers.pc - each->thrower.pc < LAST_CALLS)
                return each->unwinding;
    return 0;
}

/* Microsoft's record leads to the types that could catch it, the object's own first. */
static void describe_msvc(struct cs_thrown *thrown, const EXCEPTION_RECORD *record) {
    enum {
        CATCHABLE_TYPES = 12,
        TYPE = 4,
        BASE_OFFSET = 8,
        VIRTUAL_BASE = 12,
        NAME = 16,
        WHAT = 1
    };
    const ULONG_PTR *words = record->ExceptionInformation;
    if (record->NumberParameters < 4 || !words[2]) return;
    uintptr_t image = words[3], types = image + cs_peek32(words[2] + CATCHABLE_TYPES);
    for (size_t i = 0; i < CS_MIN(cs_peek32(types), (uint32_t)MOST_BASES); i++) {
        uintptr_t entry = image + cs_peek32(types + 4 + 4 * i);
        uintptr_t name = image + cs_peek32(entry + TYPE) + NAME;
        if (i == 0) thrown->type_name = name;
        if (!CS_PEEK_EQUALS(name, ".?AVexception@std@@\0") ||
            (int32_t)cs_peek32(entry + VIRTUAL_BASE) >= 0)
            continue;
        thrown->object = words[1] + cs_peek32(entry + BASE_OFFSET);
        thrown->what = cs_peek(cs_peek(thrown->object) + WHAT * CS_WORD);
    }
}

void cs_describe_thrown(struct cs_fault *fault, const EXCEPTION_RECORD *record) {
    if (!record) {
        uintptr_t unwinding = still_thrown(&fault->registers);
        if (unwinding) cs_gcc_exception_describe(&fault->thrown, unwinding);
    } else if (record->ExceptionCode == CS_GCC_THROW) {
        cs_gcc_exception_describe(&fault->thrown, record->ExceptionInformation[0]);
    } else if (record->ExceptionCode == CS_MSVC_THROW) {
        describe_msvc(&fault->thrown, record);
    }
}
