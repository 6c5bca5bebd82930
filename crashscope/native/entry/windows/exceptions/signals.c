/* abort() and raise(), which are the C runtime's own doing and raise no exception. We are each
 * runtime's handler for SIGABRT, and the program is told of the one that it set. */
#include <signal.h>

#include "cpython/interpreter.h"
#include "entry/windows/exceptions/handler.h"
#include "os/os.h"
#include "state/settings.h"
#include "unwind/walk.h"

enum { ABORT_STATUS = 3, OLD_SIGABRT = 6 };

typedef void (*handler)(int);

static struct runtime {
    handler (**signal)(int, handler);
    int (**raise)(int);
    void (**abort)(void);
    handler ours, programs;
    bool taken;
} runtimes[CS_RUNTIMES];

static char last_words[1024];

void cs_os_abort_message(char *text, size_t capacity) {
    cs_copy_string(text, last_words, capacity);
}

/* The return address of a call of abort() at the top of the stack, or 0. */
static uintptr_t caller_of_abort(const struct runtime *runtime, struct cs_caller caller) {
    enum { DEEPEST = 4 };
    struct cs_walk walk = cs_walk_from_caller(caller);
    for (int depth = 0; depth < DEEPEST; depth++) {
        bool in_abort = cs_walk_function(&walk) == (uintptr_t)*runtime->abort;
        do {
            if (!cs_walk_step(&walk)) return in_abort;
        } while (cs_is_own_code(walk.registers.pc));
        if (in_abort) return walk.registers.pc;
    }
    return 0;
}

struct raised {
    int number;
    struct cs_caller caller;
    bool traceback_shown;
};

static void describe_signal(struct cs_fault *fault, void *argument) {
    static const struct {
        const char *name, *description;
    } signals[] = {
        [SIGSEGV] = {"SIGSEGV", "Segmentation fault"},
        [SIGFPE] = {"SIGFPE", "Floating point exception"},
        [SIGILL] = {"SIGILL", "Illegal instruction"},
        [SIGABRT] = {"SIGABRT", "Aborted"},
    };
    const struct raised *raised = argument;
    fault->name = signals[raised->number].name;
    fault->description = signals[raised->number].description;
    fault->number = raised->number;
    fault->sent = true;
    fault->sender = cs_os_process_id();
    fault->aborted = raised->number == SIGABRT;
    fault->traceback_shown = raised->traceback_shown;
    fault->registers = cs_walk_from_caller(raised->caller).registers;
    fault->registers.pc--; /* into the call, which has the right line */
    if (fault->aborted) cs_describe_thrown(fault, NULL);
}

static void die(struct raised raised) {
    if (cs_settings.installed && !cs_dump_exception_under_way(raised.caller))
        cs_die(describe_signal, &raised, ABORT_STATUS);
}

/* The runtime has gone back to the default action, as it does before it calls any handler. */
static void on_abort(struct runtime *runtime, int number, struct cs_caller caller) {
    handler programs = runtime->programs;
    if (programs != SIG_IGN) runtime->programs = SIG_DFL;
    (*runtime->signal)(SIGABRT, runtime->ours);
    if (programs != SIG_DFL && programs != SIG_IGN) programs(number);
    uintptr_t aborting = caller_of_abort(runtime, caller);
    if (!aborting && programs != SIG_DFL) return;
    /* By faulthandler, or by Py_FatalError(). */
    die((struct raised){SIGABRT, caller,
                        cs_python_contains((uintptr_t)programs) || cs_python_contains(aborting)});
    if (aborting) return;
    (*runtime->signal)(SIGABRT, SIG_DFL);
    (*runtime->raise)(SIGABRT);
}

/* A runtime that is loaded later is not ready when we hear of it, so its hooks call this. */
static void take(struct runtime *runtime) {
    if (runtime->taken || !*runtime->signal) return;
    runtime->taken = true;
    runtime->programs = (*runtime->signal)(SIGABRT, runtime->ours);
}

static struct runtime *in_use(enum cs_runtime which) {
    if (cs_settings.installed) take(&runtimes[which]);
    return &runtimes[which];
}

static handler set_handler(struct runtime *runtime, int number, handler wanted) {
    if (!runtime->taken || (number != SIGABRT && number != OLD_SIGABRT))
        return (*runtime->signal)(number, wanted);
    handler previous = runtime->programs;
    if (wanted != SIG_GET) runtime->programs = wanted;
    return previous;
}

static void before_raise(struct runtime *runtime, int number, struct cs_caller caller) {
    if (number != SIGSEGV && number != SIGFPE && number != SIGILL) return;
    handler current = (*runtime->signal)(number, SIG_IGN);
    (*runtime->signal)(number, current);
    if (current == SIG_DFL) die((struct raised){number, caller, false});
}

/* In the form that C libraries elsewhere give it. */
static void note_assertion(const char *condition, const char *file, unsigned line) {
    struct cs_text text = cs_text_in(last_words, sizeof last_words);
    CS_TEXT_ADD(&text, cs_file_name(file), ":");
    cs_text_add_decimal(&text, line);
    CS_TEXT_ADD(&text, ": Assertion `", condition, "' failed.");
}

static void note_wide_assertion(const WCHAR *condition, const WCHAR *file, unsigned line) {
    char texts[2][sizeof last_words];
    cs_from_wide(texts[0], sizeof *texts, condition, sizeof *texts);
    cs_from_wide(texts[1], sizeof *texts, file, sizeof *texts);
    note_assertion(texts[0], texts[1], line);
}

#define HOOK(which, library, type, name, ...)                                                      \
    CS_HOOK(CS_HOOKS_PROCESS, CS_FROM_ALL, library, #name, type, name##_##which, __VA_ARGS__)

/* A failed assertion returns if the user chooses to ignore it. */
#define HOOK_ASSERTION(which, library, name, character, note)                                      \
    HOOK(which, library, void, name, const character *condition, const character *file,            \
         unsigned line) {                                                                          \
        if (in_use(which)->taken && condition && file) note(condition, file, line);                \
        real_##name##_##which(condition, file, line);                                              \
        last_words[0] = '\0';                                                                      \
    }

#define HOOK_RUNTIME(which, library)                                                               \
    HOOK(which, library, handler, signal, int number, handler wanted) {                            \
        return set_handler(in_use(which), number, wanted);                                         \
    }                                                                                              \
    HOOK(which, library, int, raise, int number) {                                                 \
        before_raise(in_use(which), number, CS_CALLER());                                          \
        return real_raise_##which(number);                                                         \
    }                                                                                              \
    HOOK(which, library, void, abort, void) { (*in_use(which)->abort)(); }                         \
    HOOK_ASSERTION(which, library, _assert, char, note_assertion)                                  \
    HOOK_ASSERTION(which, library, _wassert, WCHAR, note_wide_assertion)                           \
    static void on_abort_##which(int number) { on_abort(&runtimes[which], number, CS_CALLER()); }

CS_EACH_RUNTIME(HOOK_RUNTIME)

#define DESCRIBE_RUNTIME(which, library)                                                           \
    [which] = {&real_signal_##which, &real_raise_##which, &real_abort_##which,                     \
               .ours = on_abort_##which},

static struct runtime runtimes[CS_RUNTIMES] = {CS_EACH_RUNTIME(DESCRIBE_RUNTIME)};

void cs_signals_take(void) {
    for (size_t i = 0; i < CS_RUNTIMES; i++) {
        if (cs_runtimes[i].start) cs_module_pin(cs_runtimes[i].start);
        take(&runtimes[i]);
    }
}

void cs_signals_give_back(void) {
    for (struct runtime *runtime = runtimes; runtime < runtimes + CS_RUNTIMES; runtime++) {
        if (runtime->taken && *runtime->signal) (*runtime->signal)(SIGABRT, runtime->programs);
        runtime->taken = false;
    }
}
