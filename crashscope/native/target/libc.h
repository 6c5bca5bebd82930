/* What the target's C library can tell. Each is an empty string if it is unknown. */
#pragma once

#include "base/base.h"

/* Its name and, if it tells one, its version: "glibc-2.36", "musl" or "ucrt". */
void cs_os_libc(char *text, size_t capacity);

/* The text of the failed assertion or heap check that the process is aborting for. */
void cs_os_abort_message(char *text, size_t capacity);
