/* Under `crashscope run` the process has no Python code of ours to say how it was started. */
#pragma once

#include "base/base.h"

/* Reads the entry points of this process and of its ancestors below the process of `run`. */
void cs_read_commands(void);
