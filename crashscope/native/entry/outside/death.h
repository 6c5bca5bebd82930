/* What the process of a core file died of, as our handler would have described it. */
#pragma once

#include "target/fault.h"

void cs_describe_death(struct cs_fault *fault);

/* If the thread waits inside the target's own libcrashscope, as every thread does after a crash
 * there, changes the registers to those that the library's signal interrupted. */
void cs_leave_our_handler(struct cs_registers *registers);

/* Each CPU supplies this. `saved` is where a signal frame has its registers. If that frame was made
 * for a fault, fills in its number, code, address and access. The number that `fault` comes with,
 * which is that of the signal that ended the process, decides where the frame does not. */
bool cs_read_saved_fault(uintptr_t saved, struct cs_fault *fault);

/* How far from `saved` the instruction pointer is. */
extern const size_t cs_saved_pc_offset;
