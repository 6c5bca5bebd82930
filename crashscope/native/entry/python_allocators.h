/* Following Python's allocators for objects and small buffers. The raw one calls malloc(). */
#pragma once

#include "base/base.h"

/* Does nothing if the process has no interpreter. `on_shutdown` is called once, after the exit
 * handlers and before the first object is torn down, with the block that is being freed. */
void cs_python_follow_allocators(void (*on_shutdown)(void *block));
void cs_python_leave_allocators(void);

/* False if the program has set allocators of its own since, and we may have missed calls. */
bool cs_python_allocators_are_followed(void);

/* There is no event for the start of the shutdown, so every free looks for it. */
extern int (*_Atomic cs_python_shutdown_test)(void) __attribute__((visibility("hidden")));
void cs_python_shutdown_began(void *block);

CS_INLINE void cs_python_notice_shutdown(void *block) {
    int (*test)(void) = atomic_load_explicit(&cs_python_shutdown_test, memory_order_relaxed);
    if (test && CS_UNLIKELY(test())) cs_python_shutdown_began(block);
}

/* Around a call of Python's own allocator, which passes some requests on to malloc(). The end says
 * whether the block still has to be recorded. */
struct cs_python_call {
    struct cs_tracer *tracer;
};

struct cs_python_call cs_python_call_begin(void);
bool cs_python_call_end(struct cs_python_call call, void *block);
