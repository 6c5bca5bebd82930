/* The program's open descriptors, with the stacks that opened them.
 *
 * Closing is not followed, since it has too many forms. A descriptor counts as still open if its
 * number leads to the same thing. */
#pragma once

#include "arch.h"
#include "heap/model/block.h"

void cs_track_descriptor(int descriptor, const struct cs_caller *caller);

/* Visits those that were opened since the checkpoint began. */
void cs_each_open_descriptor(uint32_t checkpoint,
                             void (*visit)(int descriptor, const char *type, cs_stack_id stack));

void cs_descriptors_forget(void);
