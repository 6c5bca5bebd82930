/* The cells of a notebook. A kernel compiles each under a file name that is only a hash. */
#pragma once

#include "base/base.h"

/* The N of `In[N]` under which IPython last ran this file; 0 if it is no cell. */
uint32_t cs_python_cell_number(const char *file);
