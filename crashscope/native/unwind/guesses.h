/* Finding a caller where unwind tables are absent or lead nowhere. Each way accepts only an address
 * that follows a call instruction, and changes the frame only on success. An fp of 0 is unknown. */
#pragma once

#include "arch.h"

bool cs_follow_frame_pointer(struct cs_caller *frame);

/* For an interrupted function that has pushed nothing, and for a call through a bad pointer.
 * `return_address` is what lies where a call leaves it. */
bool cs_guess_frameless(struct cs_caller *frame, uintptr_t return_address);

/* Searches the stack. `function` is the start of the frame's function, or 0 if unknown. */
bool cs_guess_by_scan(struct cs_caller *frame, uintptr_t function);
