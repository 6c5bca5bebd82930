/* Entering stacks in the tree of heap/tables/stack_tree.h, within an allowance of memory. Frames
 * run from the innermost. Each function gives 0 on failure. */
#pragma once

#include "heap/tables/stack_tree.h"

/* Once the allowance is used, a new stack may be cut down to its site. */
cs_stack_id cs_stack_of_frames(struct cs_new_frame *frames, size_t count);

/* For frames that go on with a known stack. Once the allowance is used, only the first is added. */
cs_stack_id cs_stack_on_top_of(cs_stack_id outer, struct cs_new_frame *frames, size_t count);
