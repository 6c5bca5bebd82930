/* Unless it has a handler for them, the universal C runtime answers an invalid argument by ending
 * the process in a way that nothing sees. So we are the handler until the program sets one. */
#include "entry/windows/exceptions/handler.h"
#include "unwind/walk.h"

enum { INVALID_PARAMETER = 0xc0000417, FAST_FAIL = 0xc0000409 };

typedef void (*handler)(void);

static void describe(struct cs_fault *fault, void *caller) {
    cs_name_exception(fault, INVALID_PARAMETER);
    fault->registers = cs_walk_from_caller(*(struct cs_caller *)caller).registers;
    fault->address = --fault->registers.pc;
}

static void on_invalid_parameter(void) {
    cs_die(describe, &CS_CALLER(), FAST_FAIL);
    __asm__ volatile("int $0x29" : : "c"(FAST_FAIL_INVALID_ARG)); /* as the runtime would */
}

static void replace(handler expected, handler wanted) {
    handler (*get)(void) =
        (handler(*)(void))cs_export("ucrtbase.dll", "_get_invalid_parameter_handler");
    handler (*set)(handler) =
        (handler(*)(handler))cs_export("ucrtbase.dll", "_set_invalid_parameter_handler");
    if (get && set && get() == expected) set(wanted);
}

void cs_invalid_parameters_take(void) { replace(NULL, on_invalid_parameter); }
void cs_invalid_parameters_give_back(void) { replace(on_invalid_parameter, NULL); }
