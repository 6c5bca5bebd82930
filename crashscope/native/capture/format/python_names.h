/* Which part of a name that Python code gave to a thread or a task a dump may show: the pieces that
 * are constants or function names in the running code, and small numbers. */
#pragma once

#include "cpython/frames.h"

void cs_python_names_start(void);

/* Says that a name may come from this frame's code, its module or its function's name. The frames
 * of all threads count already. */
void cs_python_names_notice(const struct cs_python_frame *frame);

/* What may be shown of the str, with "[...]" for the rest. The result lasts until the next call,
 * and is empty if no word of it may be shown. */
const char *cs_shown_python_name(uintptr_t name);
