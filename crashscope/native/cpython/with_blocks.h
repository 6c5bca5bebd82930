/* The `with` blocks that a frame is in. Most of Python's locks do not know their owner, so this is
 * the only record of who holds one. */
#pragma once

#include "cpython/frames.h"

/* What a bound method is bound to. Any other object stands for itself. */
uintptr_t cs_python_receiver(uintptr_t object);

/* The line of an open `with` or `async with` block on the lock, or on a condition that has this
 * lock. 0 if there is none. A block counts only once it has been entered. */
uint32_t cs_python_with_line(const struct cs_python_frame *frame, uintptr_t lock);

/* Whether the frame is a condition's `wait`, which gives up the lock within its caller's block. */
bool cs_python_gives_up(const struct cs_python_frame *frame, uintptr_t lock);

/* The slots that the current statement works in: those above what the open blocks keep. */
struct cs_slot_range {
    size_t first, end;
};
struct cs_slot_range cs_python_working_slots(const struct cs_python_frame *frame);
