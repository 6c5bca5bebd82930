/* musl prints a failed assertion and keeps nothing of it, so a hook keeps it here. */
#pragma once

#include "base/base.h"

extern CS_THREAD_LOCAL struct cs_assertion {
    const char *condition, *file, *function;
    int line;
} cs_failed_assertion;
