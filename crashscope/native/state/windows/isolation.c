/* Running the dump code so that neither the program's state nor a fault of our own can stop it. */
#include "state/isolation.h"
#include "os/os.h"
#include "os/windows/system.h"
#include "state/services.h"
#include "state/windows/own_threads.h"

enum { PAUSE_US = 10000, PATIENCE_MS = 3000 };

struct attempt {
    CONTEXT escape;
    uint64_t deadline; /* 0 is none */
    volatile enum cs_attempt outcome;
};

/* The system wants to know which stack a thread is on, as it does of a fiber. */
struct stack {
    uintptr_t top, limit, bottom;
};

static _Alignas(64) char dump_stack[256 << 10];
static struct stack own_stack;
static _Atomic uint32_t isolated_thread;
static struct attempt *_Atomic innermost;
static _Atomic uint64_t deadline;
static _Atomic enum { ABSENT, STARTING, RUNNING } timekeeper;

DWORD cs_status_if_stuck;

extern void capture_context(CONTEXT *context) __asm__("RtlCaptureContext")
    __attribute__((returns_twice));

/* There are no signals to hold; what needs keeping is the thread's last error. */
uint64_t cs_os_hold_signals(void) { return *cs_last_error(); }
void cs_os_release_signals(uint64_t held) { *cs_last_error() = (DWORD)held; }

uintptr_t cs_isolated_stack_bottom(void) { return own_stack.bottom; }

static struct stack declare_stack(struct stack stack) {
    uintptr_t *top = cs_teb_field(CS_TEB_STACK_TOP), *limit = cs_teb_field(CS_TEB_STACK_LIMIT);
    uintptr_t *bottom = cs_teb_field(CS_TEB_STACK_BOTTOM);
    struct stack previous = {*top, *limit, *bottom};
    *top = stack.top;
    *limit = stack.limit;
    *bottom = stack.bottom;
    return previous;
}

struct call {
    void (*function)(void *);
    void *argument;
};

static void run_on_dump_stack(void *argument) {
    const struct call *call = argument;
    uintptr_t bottom = (uintptr_t)dump_stack;
    own_stack = declare_stack((struct stack){bottom + sizeof dump_stack, bottom, bottom});
    isolated_thread = cs_os_thread_id();
    call->function(call->argument);
    isolated_thread = 0;
    declare_stack(own_stack);
}

void cs_os_run_isolated(void (*function)(void *), void *argument) {
    cs_arch_call_on_stack(run_on_dump_stack, &(struct call){function, argument},
                          dump_stack + sizeof dump_stack);
}

static bool abandon(CONTEXT *context, enum cs_attempt outcome) {
    struct attempt *attempt = innermost;
    if (!attempt) return false;
    attempt->outcome = outcome;
    cs_context_return_to(context, &attempt->escape);
    return true;
}

bool cs_isolation_intercept(CONTEXT *context) {
    return isolated_thread == cs_os_thread_id() && abandon(context, CS_ATTEMPT_FAULTED);
}

/* New registers take effect only once a system call returns, and some never do. */
static void interrupt(uint64_t missed) {
    HANDLE thread = OpenThread(THREAD_ALL_ACCESS, false, isolated_thread);
    CONTEXT context = {.ContextFlags = CONTEXT_FULL};
    SuspendThread(thread);
    if (GetThreadContext(thread, &context) && deadline == missed &&
        abandon(&context, CS_ATTEMPT_TIMED_OUT))
        SetThreadContext(thread, &context);
    ResumeThread(thread);
    if (deadline == missed) CancelSynchronousIo(thread);
    NtClose(thread);
    for (uint64_t start = cs_os_monotonic_ms(); deadline == missed; cs_os_sleep_us(PAUSE_US))
        if (cs_os_monotonic_ms() - start > PATIENCE_MS)
            TerminateProcess(GetCurrentProcess(), cs_status_if_stuck);
}

static void keep_time(void) {
    for (timekeeper = RUNNING; isolated_thread; cs_os_sleep_us(PAUSE_US)) {
        uint64_t due = deadline;
        if (due && cs_os_monotonic_ms() > due) interrupt(due);
    }
    timekeeper = ABSENT;
}

/* A new thread needs the loader's lock and the heap's, so it must start before others are stopped.
 * If one of them stays taken, the dump goes ahead with no time limits. */
static void start_timekeeper(void) {
    enum { LONGEST_START_MS = 200, SHORT_PAUSE_US = 200 };
    timekeeper = STARTING;
    if (!cs_os_start_service(keep_time, "crashscope-timer")) return;
    for (uint64_t start = cs_os_monotonic_ms();
         timekeeper == STARTING && cs_os_monotonic_ms() - start < LONGEST_START_MS;)
        cs_os_sleep_us(SHORT_PAUSE_US);
}

static CS_NOINLINE void run_attempt(struct attempt *attempt, const struct call *call) {
    capture_context(&attempt->escape);
    if (attempt->outcome != CS_ATTEMPT_DONE) return;
    innermost = attempt;
    deadline = attempt->deadline;
    call->function(call->argument);
}

enum cs_attempt cs_os_attempt(void (*function)(void *), void *argument, unsigned limit_ms) {
    if (limit_ms && timekeeper == ABSENT) start_timekeeper();
    struct attempt *outer = innermost;
    uint64_t outer_deadline = deadline;
    struct attempt attempt = {.deadline =
                                  limit_ms ? cs_os_monotonic_ms() + limit_ms : outer_deadline,
                              .outcome = CS_ATTEMPT_DONE};
    run_attempt(&attempt, &(struct call){function, argument});
    deadline = outer_deadline;
    innermost = outer;
    return attempt.outcome;
}
