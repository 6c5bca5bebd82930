/* The exception handlers. Programs handle exceptions all the time, so one is dumped only once it
 * proves fatal: when it reaches the filter for unhandled ones, and the program's own filter does
 * not resume it either. A vectored handler sees each one first, for what cannot wait till then. */
#include "entry/windows/exceptions/handler.h"

#include "entry/levels.h"
#include "os/lock.h"
#include "state/dump_lock.h"
#include "state/settings.h"
#include "state/windows/own_threads.h"
#include "target/memory.h"
#include "target/threads.h"
#include "unwind/walk.h"

enum { HEAP_CORRUPTION = 0xc0000374 };

static LPTOP_LEVEL_EXCEPTION_FILTER _Atomic program_filter;
static atomic_bool filtering;

/* Its pointers hold only while its handlers run, which is found out by walking the stack. */
static CS_THREAD_LOCAL struct {
    EXCEPTION_POINTERS pointers;
    uintptr_t pc, sp;
    bool dumped;
} latest;

void cs_die(cs_fault_describer *describe, void *argument, DWORD status) {
    if (!cs_settings.installed) return;
    cs_status_if_stuck = status;
    cs_dump_crash(describe, argument);
    cs_heap_before_death();
    if (cs_dump_lock_is_mine()) cs_os_release_threads();
}

/* For when the end is near, but not in our hands. */
static void dump_latest(void) {
    if (latest.dumped || !cs_settings.installed || cs_dump_lock_is_mine()) return;
    latest.dumped = true;
    cs_status_if_stuck = latest.pointers.ExceptionRecord->ExceptionCode;
    cs_dump_last_words(cs_describe_exception, &latest.pointers);
    cs_heap_before_death();
}

bool cs_dump_exception_under_way(struct cs_caller caller) {
    enum { DEEPEST_HANDLER = 200 };
    struct cs_walk walk = cs_walk_from_caller(caller);
    for (int depth = 0; latest.sp && depth < DEEPEST_HANDLER && cs_walk_step(&walk); depth++) {
        if (walk.found_by != CS_BY_SIGNAL || cs_walk_sp(&walk) != latest.sp) continue;
        dump_latest();
        return true;
    }
    return false;
}

static bool resume_after_peek(const EXCEPTION_RECORD *record, CONTEXT *context) {
    uintptr_t resumption = cs_peek_resumption(context->Rip);
    if (!resumption || !cs_is_hardware_exception(record->ExceptionCode)) return false;
    context->Rip = resumption;
    /* Touching a guard page has disarmed it, and some stack relies on it to grow. */
    void *page = (void *)record->ExceptionInformation[1];
    MEMORY_BASIC_INFORMATION region;
    if (record->ExceptionCode == EXCEPTION_GUARD_PAGE && VirtualQuery(page, &region, sizeof region))
        VirtualProtect(page, 1, region.Protect | PAGE_GUARD, &(DWORD){0});
    return true;
}

static LONG WINAPI on_first_chance(EXCEPTION_POINTERS *exception) {
    EXCEPTION_RECORD *record = exception->ExceptionRecord;
    CONTEXT *context = exception->ContextRecord;
    bool is_fault =
        cs_is_hardware_exception(record->ExceptionCode) || record->ExceptionCode == HEAP_CORRUPTION;
    if (resume_after_peek(record, context) || (is_fault && cs_isolation_intercept(context)))
        return EXCEPTION_CONTINUE_EXECUTION;
    if (!cs_settings.installed) return EXCEPTION_CONTINUE_SEARCH;
    cs_notice_throw(exception);
    if (is_fault) latest = (__typeof__(latest)){*exception, context->Rip, context->Rsp, false};
    /* The heap catches this one itself, and then ends the process. */
    if (record->ExceptionCode == HEAP_CORRUPTION) dump_latest();
    return EXCEPTION_CONTINUE_SEARCH;
}

/* Follows the system's own search for handlers, which gives up where it leaves the stack. */
static CS_NOINLINE bool search_can_succeed(CONTEXT context) {
    uintptr_t bottom = *cs_teb_field(CS_TEB_STACK_BOTTOM), top = *cs_teb_field(CS_TEB_STACK_TOP);
    for (uintptr_t below = 0; cs_within(context.Rsp, bottom, top) && context.Rsp > below &&
                              context.Rsp % CS_WORD == 0;) {
        DWORD64 image, frame;
        void *data;
        RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &image, NULL);
        below = context.Rsp;
        if (!function) {
            context.Rip = cs_peek(context.Rsp);
            context.Rsp += CS_WORD;
            continue;
        }
        /* The system would fault on a frame pointer that was overwritten. */
        uintptr_t information = image + function->UnwindData;
        unsigned frame_register = cs_peek8(information + 3) & 15;
        if (frame_register &&
            context.Rip - image - function->BeginAddress >= cs_peek8(information + 1) &&
            !cs_within((&context.Rax)[frame_register], bottom, top))
            return false;
        if (RtlVirtualUnwind(UNW_FLAG_EHANDLER, image, context.Rip, function, &context, &data,
                             &frame, NULL) ||
            !context.Rip)
            return true;
    }
    return false;
}

/* No filter is called for an exception on a stack that cannot be unwound. */
static LONG WINAPI after_vectored_handlers(EXCEPTION_POINTERS *exception) {
    if (cs_settings.installed && latest.pointers.ContextRecord == exception->ContextRecord &&
        exception->ExceptionRecord->ExceptionCode != EXCEPTION_STACK_OVERFLOW &&
        cs_is_hardware_exception(exception->ExceptionRecord->ExceptionCode) &&
        !search_can_succeed(*exception->ContextRecord))
        dump_latest();
    return EXCEPTION_CONTINUE_SEARCH;
}

static LONG WINAPI on_unhandled(EXCEPTION_POINTERS *exception) {
    CONTEXT *context = exception->ContextRecord;
    DWORD code = exception->ExceptionRecord->ExceptionCode;
    if (cs_isolation_intercept(context)) return EXCEPTION_CONTINUE_EXECUTION;
    if (latest.pc != context->Rip || latest.sp != context->Rsp)
        latest = (__typeof__(latest)){*exception, context->Rip, context->Rsp, false};
    LPTOP_LEVEL_EXCEPTION_FILTER filter = program_filter;
    LONG verdict = filter ? filter(exception) : EXCEPTION_CONTINUE_SEARCH;
    if (verdict == EXCEPTION_CONTINUE_EXECUTION || latest.dumped) return verdict;
    cs_die(cs_describe_exception, exception, code);
    return verdict;
}

/* Peeks must stay unseen by the program's vectored handlers, which in turn may mend any stack. */
static void surround_vectored_handlers(void) {
    static cs_lock lock;
    static void *first, *last;
    cs_lock_take(&lock);
    void *old_first = first, *old_last = last;
    first = AddVectoredExceptionHandler(true, on_first_chance);
    last = AddVectoredExceptionHandler(false, after_vectored_handlers);
    if (old_first) RemoveVectoredExceptionHandler(old_first);
    if (old_last) RemoveVectoredExceptionHandler(old_last);
    cs_lock_release(&lock);
}

CS_KERNEL_HOOK(CS_HOOKS_PROCESS, CS_FROM_ALL, void *, AddVectoredExceptionHandler, ULONG first,
               PVECTORED_EXCEPTION_HANDLER handler) {
    void *added = real_AddVectoredExceptionHandler(first, handler);
    if (added) surround_vectored_handlers();
    return added;
}

CS_KERNEL_HOOK(CS_HOOKS_PROCESS, CS_FROM_ALL, LPTOP_LEVEL_EXCEPTION_FILTER,
               SetUnhandledExceptionFilter, LPTOP_LEVEL_EXCEPTION_FILTER filter) {
    return filtering ? atomic_exchange(&program_filter, filter)
                     : real_SetUnhandledExceptionFilter(filter);
}

void cs_handlers_take(void) {
    surround_vectored_handlers();
    if (!atomic_exchange(&filtering, true))
        program_filter = SetUnhandledExceptionFilter(on_unhandled);
}

/* The vectored handlers stay, since a hook may be peeking. So does the filter if another has been
 * set past our hook, as that one will call it. */
void cs_handlers_give_back(void) {
    LPTOP_LEVEL_EXCEPTION_FILTER current = SetUnhandledExceptionFilter(program_filter);
    if (current == on_unhandled)
        filtering = false;
    else
        SetUnhandledExceptionFilter(current);
}
