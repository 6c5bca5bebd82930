/* What a walk asks of the system where unwind tables are silent. 0 and false are always safe. */
#pragma once

#include "arch.h"
#include "target/modules.h"

/* If `pc` is the code that signal handlers return to, how far above sp the interrupted registers
 * are saved. Else 0. */
uintptr_t cs_signal_frame_offset(uintptr_t pc);
void cs_read_signal_frame(uintptr_t saved, struct cs_registers *registers);

/* The start of the exported function that holds the address, or 0. */
uintptr_t cs_exported_function_at(uintptr_t address);

/* Whether this is the module that calls main() and starts threads. */
bool cs_is_c_library(const struct cs_module *module);
