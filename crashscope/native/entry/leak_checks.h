/* Leak checks of a part of the program. crashscope.h declares most of them. */
#pragma once

#include "base/base.h"

/* Checks all that the process has allocated, and writes a dump if any of it is lost. */
bool cs_finds_leaks_so_far(void);
