/* Judging the buffers and sizes that the program gives to the C library and the kernel. The kernel
 * meets a guard page with no fault: its call fails, or silently stops short. */
#pragma once

#include "heap/check/misuse.h"
#include "heap/model/call.h"

struct cs_buffer_call {
    const char *function;
    const char *access; /* what it does to the buffer: "read" or "write"; NULL if that is unknown */
    struct cs_caller caller;
};

/* Before a call that may use all of the buffer: it must lie within one live block, if in any. */
void cs_check_buffer(const struct cs_buffer_call *call, uintptr_t start, size_t size);

/* After a call that has sent these bytes out of the process. */
void cs_check_sent(const struct cs_buffer_call *call, uintptr_t start, size_t size);

/* After a call that failed with EFAULT, and of whose arguments we know nothing more. */
void cs_check_failed_call(const struct cs_buffer_call *call, const uintptr_t *arguments,
                          size_t count);

/* For a copy whose two sides overlap. */
void cs_judge_overlap(const struct cs_buffer_call *call, uintptr_t target);

/* For an allocation of more than half the address space. */
void cs_judge_absurd_size(const struct cs_call *call, cs_stack_id stack);
