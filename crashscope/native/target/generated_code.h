/* The names of functions that the target compiled at run time, and that lie in no module.
 *
 * A JIT compiler tells debuggers of its code through the GDB JIT interface, as LLVM does, or tells
 * profilers through a perf map, as the JVM, .NET and Node.js do on request. */
#pragma once

#include "base/base.h"

struct cs_generated_function {
    uintptr_t start, end;
    char name[400]; /* cut short if need be */
};

/* Call it for each dump, before the rest. It needs the dump lock. */
void cs_generated_code_start(void);

/* False if no compiler has announced a function at this address, or the search has taken too long
 * for one dump. */
bool cs_generated_function_at(uintptr_t address, struct cs_generated_function *function);
