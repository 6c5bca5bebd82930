/* What services.c and isolation.c offer on Windows alone. */
#pragma once

#include "os/windows/system.h"

/* services.c */
void cs_each_service_stack(void (*visit)(uintptr_t start, uintptr_t end));

struct cs_thread_facts {
    NTSTATUS status;
    uintptr_t block, process, id, affinity;
    LONG priorities[2];
};

struct cs_thread_facts cs_thread_facts_of(HANDLE thread);

/* Opens the program's next thread but the caller, starting from NULL. NULL after the last. */
HANDLE cs_open_next_thread(HANDLE previous);

/* isolation.c */

/* Abandons the current attempt if this exception is the dump code's. */
bool cs_isolation_intercept(CONTEXT *context);

/* What the process ends with if a crash dump gets stuck for good. */
extern DWORD cs_status_if_stuck;

/* The lowest address reserved for the stack that the dumping thread came from. */
uintptr_t cs_isolated_stack_bottom(void);
