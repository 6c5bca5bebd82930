/* System calls that not every CPU has. */
#pragma once

#include <sys/syscall.h>

#define CS_MORE_BLOCKING_CALLS CALL(accept)
