/* Compilers on Windows announce their code to neither gdb nor perf. */
#include "target/generated_code.h"

void cs_generated_code_start(void) {}

bool cs_generated_function_at(uintptr_t address, struct cs_generated_function *function) {
    (void)address, (void)function;
    return false;
}
