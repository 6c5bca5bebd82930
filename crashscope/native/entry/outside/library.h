/* The copy of libcrashscope that the target may have loaded. */
#pragma once

#include "arch.h"

/* Finds it, and takes over its tables (see state/published.h). Without one, they are emptied. */
void cs_adopt_library(void);

/* Whether these are the registers of one of that library's own threads, as it waits. A core file
 * does not have the names that tell them. */
bool cs_is_librarys_thread(const struct cs_registers *registers);
