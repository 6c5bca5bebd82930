/* Sampling Python's small objects, which pymalloc cuts from pools of its own. */
#pragma once

/* Does nothing unless the process has an interpreter that uses plain pymalloc. */
void cs_python_sample_objects(void);
