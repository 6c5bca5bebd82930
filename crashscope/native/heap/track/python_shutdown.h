/* Noticing that Python has begun to shut down. There is no event for that, so every free asks. */
#pragma once

#include "base/base.h"

/* Answers whether the shutdown has begun; NULL while nobody wants to know. */
extern int (*_Atomic cs_python_shutdown_test)(void) __attribute__((visibility("hidden")));

/* Is called once, when the answer is yes, with the block that is being freed. */
extern void (*cs_python_shutdown_handler)(void *block);

void cs_python_shutdown_began(void *block);

CS_INLINE void cs_python_notice_shutdown(void *block) {
    int (*test)(void) = atomic_load_explicit(&cs_python_shutdown_test, memory_order_relaxed);
    if (test && CS_UNLIKELY(test())) cs_python_shutdown_began(block);
}
