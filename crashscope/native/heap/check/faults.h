/* Finding misuse of checked blocks after the fact. Nothing here waits for a lock. */
#pragma once

#include "heap/check/misuse.h"
#include "target/fault.h"

/* Whether a guard page or poison brought on the fault. */
bool cs_explain_fault(const struct cs_fault *fault, struct cs_misuse *misuse);

/* The kernel meets a guard page with no fault: the call fails, or stops short. Given the bytes that
 * such a call may have stopped at, this aborts if one is in a guard page. */
void cs_check_system_call(uintptr_t buffer, size_t size, const char *access,
                          const struct cs_caller *caller);

/* Notes the damage to every block. Other threads must be halted, or the blocks frozen. */
void cs_note_damaged_blocks(void);
