/* Reading an exception of libstdc++ with no help from it, for when it is linked statically. Each
 * exception is known by the address of the unwinder's part of its header. */
#pragma once

#include "target/fault.h"

/* Whether there is one at this address which is being handled, as terminate() does too. */
bool cs_gcc_exception_is_caught(uintptr_t unwinding);

void cs_gcc_exception_describe(struct cs_thrown *thrown, uintptr_t unwinding);
