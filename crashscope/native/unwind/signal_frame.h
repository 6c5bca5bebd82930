/* Signal frames, which a walk must recognise without unwind tables. Each system supplies this. */
#pragma once

#include "arch.h"

/* If `pc` is the code that signal handlers return to, how far above sp the interrupted registers
 * are saved. Else 0. */
uintptr_t cs_signal_frame_offset(uintptr_t pc);
void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers);

/* On Linux: one more address that handlers return to, beside the code that is recognised. */
extern uintptr_t cs_extra_signal_return;
