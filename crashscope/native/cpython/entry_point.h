/* Working out the application's package from the command that started an interpreter. */
#pragma once

#include "base/base.h"

/* Tells authors.h what the command shows. Each of its words is followed by a NUL, and an empty one
 * ends it. The command may be an ancestor's, whose application a worker goes on running.
 *
 * No word reaches a dump. It only selects among the files that the program has run. */
void cs_read_entry_point(const char *command, bool is_ancestors);
