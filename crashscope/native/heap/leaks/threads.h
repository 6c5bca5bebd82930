/* The threads as a leak scan sees them: their registers, and where the live part of each stack
 * begins. */
#pragma once

#include "os/memory.h"
#include "target/threads.h"

/* Describes the calling thread as it was when it called the library. The frames of `dead_function`,
 * unless that is 0, and of all that it called do not count as live. */
void cs_scan_view_caller(struct cs_thread_view *view, bool called_by_python,
                         uintptr_t dead_function);

/* Each fills an array of struct cs_thread_view, with `this_thread` first. The second also halts the
 * others, until cs_os_release_threads(). False if memory is exhausted. */
bool cs_scan_list_threads(struct cs_array *threads, const struct cs_thread_view *this_thread);
bool cs_scan_halt_threads(struct cs_array *threads, const struct cs_thread_view *this_thread);
