/* The C++ exception behind std::terminate(). libstdc++ and libc++ share what is used here. */
#include "capture/format/constant_text.h"
#include "capture/format/records.h"
#include "capture/sections/gcc_exception.h"
#include "capture/sections/sections.h"
#include "os/os.h"
#include "state/isolation.h"
#include "target/memory.h"
#include "target/modules.h"
#include "unwind/walk.h"

/* Slots of virtual tables. */
enum { TYPE_CAN_CATCH = 4, EXCEPTION_WHAT = 2 };

struct exception {
    struct cs_module runtime;
    struct cs_thrown thrown;
    char what[CS_LONGEST_MESSAGE];
};

/* Stands in for std::exception_ptr. The padding makes C return it through memory, as C++ does that
 * class. */
struct exception_pointer {
    uintptr_t object, padding[7];
};

static uintptr_t virtual_function(uintptr_t object, size_t slot) {
    return cs_peek(cs_peek(object) + slot * CS_WORD);
}

/* A process may hold several C++ runtimes. The right one is that which called abort(), and so is
 * within a few frames of the top of the stack. */
static bool find_runtime(const struct cs_fault *fault, struct cs_module *runtime) {
    enum { DEEPEST = 8 };
    struct cs_walk walk = cs_walk_from(&fault->registers, CS_BY_CONTEXT);
    for (int depth = 0; depth < DEEPEST && cs_walk_step(&walk); depth++)
        if (cs_module_at(walk.registers.pc, runtime) &&
            cs_module_symbol(runtime, "__cxa_current_exception_type"))
            return true;
    return false;
}

/* A runtime that is linked statically exports nothing, but the frame that called terminate() still
 * has the exception in a register. */
static void find_in_registers(const struct cs_fault *fault, struct cs_thrown *thrown) {
    enum { DEEPEST = 10 };
    struct cs_walk walk = cs_walk_from(&fault->registers, CS_BY_CONTEXT);
    for (int depth = 0; depth < DEEPEST && cs_walk_step(&walk); depth++) {
        for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
            uintptr_t value = walk.registers.value[i];
            if (!(walk.registers.known >> i & 1) || !cs_gcc_exception_is_caught(value)) continue;
            cs_gcc_exception_describe(thrown, value);
            return;
        }
    }
}

static uintptr_t runtime_symbol(const struct exception *exception, const char *name) {
    uintptr_t address = cs_module_symbol(&exception->runtime, name);
    return address ? address : cs_module_symbol(NULL, name);
}

static void ask_runtime(struct exception *exception) {
    uintptr_t type =
        ((uintptr_t (*)(void))runtime_symbol(exception, "__cxa_current_exception_type"))();
    if (!type) return;
    exception->thrown.type_name = cs_peek(type + CS_WORD);
    uintptr_t base_type = runtime_symbol(exception, "_ZTISt9exception");
    uintptr_t current = runtime_symbol(exception, "_ZSt17current_exceptionv");
    if (!base_type || !current) return;

    uintptr_t object = ((struct exception_pointer(*)(void))current)().object;
    bool (*can_catch)(uintptr_t, uintptr_t, uintptr_t *, unsigned) =
        (bool (*)(uintptr_t, uintptr_t, uintptr_t *, unsigned))virtual_function(base_type,
                                                                                TYPE_CAN_CATCH);
    if (!object || !can_catch(base_type, type, &object, 1)) return;
    exception->thrown.object = object;
    exception->thrown.what = virtual_function(object, EXCEPTION_WHAT);
}

/* From outside nothing can be called. But the two classes from which nearly all exceptions derive
 * have a what() that only returns their first field. */
static void read_standard_message(struct exception *exception) {
    static const char *const methods[] = {"_ZNKSt13runtime_error4whatEv",
                                          "_ZNKSt11logic_error4whatEv"};
    for (size_t i = 0; i < CS_COUNT(methods) && exception->thrown.what; i++)
        if (exception->thrown.what == cs_module_symbol(NULL, methods[i]))
            cs_peek_string(exception->what, cs_peek(exception->thrown.object + CS_WORD),
                           sizeof exception->what);
}

static void read_exception(void *argument) {
    struct exception *exception = argument;
    if (CS_OUTSIDE) {
        read_standard_message(exception);
        return;
    }
    if (exception->runtime.start) ask_runtime(exception);
    if (!exception->thrown.what) return;
    uintptr_t what = ((uintptr_t (*)(uintptr_t))exception->thrown.what)(exception->thrown.object);
    cs_peek_string(exception->what, what, sizeof exception->what);
}

void cs_write_exception(const struct cs_trigger *trigger) {
    enum { LIMIT_MS = 500 };
    static struct exception exception;
    const struct cs_fault *fault = trigger->fault;
    if (!fault) return;
    exception = (struct exception){.thrown = fault->thrown};
    struct cs_module runtime;
    if (!CS_OUTSIDE && fault->aborted && find_runtime(fault, &runtime))
        exception.runtime = runtime;
    else if (fault->aborted && !exception.thrown.type_name)
        find_in_registers(fault, &exception.thrown);
    if (!exception.runtime.start && !exception.thrown.type_name) return;
    /* what() is the program's code, and may wait for a thread that we have stopped. */
    cs_os_attempt(read_exception, &exception, LIMIT_MS);
    if (!exception.thrown.type_name) return;
    char type[512];
    cs_peek_string(type, exception.thrown.type_name, sizeof type);
    const char *what = cs_constant_text(exception.what, CS_MESSAGE);
    cs_record("exception");
    cs_field_text("type", type + (type[0] == '*')); /* the mark of a type with internal linkage */
    cs_field_text("what", what);
    cs_record_end();
}
