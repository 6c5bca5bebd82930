/* A call of a library may allocate nothing that we see, as DataFrame.extend() in polars. Such a
 * call can still be sighted from another thread, while the package's Python code waits for it. */
#pragma once

#include "heap/model/block.h"

/* The stack of a thread of Python, if its innermost frame is in the same installed package as the
 * innermost line of `earlier_use`; else 0. On top is one native frame, which stands for the library
 * as a whole. The caller's activity must be CS_IN_LIBRARY. */
cs_stack_id cs_sight_call(uintptr_t thread_state, cs_stack_id earlier_use, uintptr_t library);
