#include "entry/linux/signals/fatal_signals.h"

#include <signal.h>

#include "target/modules.h"

static const struct {
    const char *name, *description;
} signals[] = {
    [SIGSEGV] = {"SIGSEGV", "Segmentation fault"},     [SIGBUS] = {"SIGBUS", "Bus error"},
    [SIGFPE] = {"SIGFPE", "Floating point exception"}, [SIGILL] = {"SIGILL", "Illegal instruction"},
    [SIGTRAP] = {"SIGTRAP", "Trace/breakpoint trap"},  [SIGABRT] = {"SIGABRT", "Aborted"},
};

const char *cs_fatal_signal_name(int number) {
    return (size_t)number < CS_COUNT(signals) ? signals[number].name : NULL;
}

void cs_name_signal(struct cs_fault *fault, int number) {
    fault->number = number;
    fault->name = signals[number].name;
    fault->description = signals[number].description;
}

uintptr_t cs_find_caller_of_abort(struct cs_walk walk) {
    enum { DEEPEST = 6 }; /* frames of the C library between abort() and its system call */
    uintptr_t abort_function = cs_module_symbol(NULL, "abort");
    for (int depth = 0; abort_function && depth <= DEEPEST; depth++) {
        bool in_abort = cs_walk_function(&walk) == abort_function;
        /* An abort() beyond a signal frame raised an earlier signal, and not this one. */
        if (!cs_walk_step(&walk) || walk.found_by == CS_BY_SIGNAL) break;
        if (in_abort) return walk.registers.pc;
    }
    return 0;
}
