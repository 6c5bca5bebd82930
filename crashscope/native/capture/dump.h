/* Writing dumps. One is written at a time, by the thread that holds the dump lock; every other file
 * in capture/ relies on that for its static memory. */
#pragma once

#include "capture/format/trigger.h"

/* Is called on the dump stack, as the thread's own may have no room left. */
typedef void cs_fault_describer(struct cs_fault *fault, void *argument);

/* Stops the other threads and dumps. The caller must then end the process. */
void cs_dump_crash(cs_fault_describer *describe, void *argument);

/* The same, but lets the threads run again, for a program that is about to exit by itself. */
void cs_dump_last_words(cs_fault_describer *describe, void *argument);

bool cs_dump_now(const struct cs_dump_request *request);
