/* Where a leak scan starts. All memory that the process has written is a root, unless it is known
 * not to be: so a runtime that we know nothing of can hide a leak, but never cause a false one.
 */
#pragma once

#include "target/threads.h"

/* Marks what the threads' registers and all the roots lead to. The mappings must be read, and the
 * tracked ones held. `objects_followed` says that the table has every block of Python's allocator
 * since the start. */
void cs_mark_from_roots(const struct cs_thread_view *threads, size_t count, bool objects_followed);
