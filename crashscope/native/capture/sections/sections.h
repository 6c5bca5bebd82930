/* The parts of a dump. capture/steps.c gives their order and their share of its size. */
#pragma once

#include "capture/format/trigger.h"

/* fault.c and exception.c */
cs_section cs_write_cause, cs_write_mappings, cs_write_exception;

cs_section cs_write_freed_objects;

/* neighbours.c */
cs_section cs_write_library_copies, cs_write_extensions;

/* threads.c */
cs_section cs_find_threads, cs_write_this_thread, cs_write_other_threads;

/* thread_names.c, tasks.c and relatives.c */
cs_section cs_write_thread_names, cs_write_tasks, cs_write_relatives;

/* environment.c */
cs_section cs_write_process, cs_write_system, cs_write_other_modules;

/* allocations.c, misuse.c and heap.c: the last allocation records; the misuse that `track` and
 * `check` have found; and, last in the dump, all else that they know. */
cs_section cs_write_allocations, cs_write_misuse, cs_write_heap;

cs_section cs_write_annotations;

/* outside/observations.c */
cs_section cs_write_observations;

/* Sets or, given NULL, removes an annotation for that section. Returns what went wrong, or NULL. */
const char *cs_annotate(const char *key, const char *value);
void cs_annotations_fetch(void); /* see state/published.h */

/* traceback.c: not a part of the dump, but for the terminal. */
cs_section cs_print_traceback;
