/* What the rest of the library asks of the heap monitor. */
#pragma once

#include "capture/sections/sections.h"
#include "crashscope.h"

/* Why this level cannot be had in this process, or NULL. */
const char *cs_heap_refusal(enum crashscope_heap level);

/* Moves to this level, and sets cs_settings.heap. */
void cs_heap_start(enum crashscope_heap level);
void cs_heap_before_fork(void);
void cs_heap_after_fork(void);

/* The process is ending: at `track` and `check`, looks for leaks and writes the last dump. */
void cs_heap_at_exit(void);

/* Around an exec, which must leave no dump. The second is called if it fails. */
void cs_heap_before_exec(void);
void cs_heap_after_exec(void);

/* The user looks for a crash under the first name, which the periodic heap dump may have taken. So
 * the two trade names. Returns where the crash is now. Needs the dump lock. */
const char *cs_heap_give_way_to(const char *crash_path);

/* Whether the address is in a block that a record names, though it may have been unmapped since. */
bool cs_heap_remembers(uintptr_t address);

/* The last allocation records; the misuse that `track` and `check` have found; and, last in the
 * dump, all else that they know. */
cs_section cs_heap_write_records, cs_heap_write_misuse, cs_heap_write_snapshot;
