/* What the rest of the library asks of the heap monitor. */
#pragma once

#include "capture/sections.h"
#include "crashscope.h"

/* Why this level cannot be had in this process, or NULL. */
const char *cs_heap_refusal(enum crashscope_heap level);

/* Moves to this level, and sets cs_settings.heap. */
void cs_heap_start(enum crashscope_heap level);
void cs_heap_after_fork(void);

/* Whether the address is in a block that a record names, though it may have been unmapped since. */
bool cs_heap_remembers(uintptr_t address);

/* The last allocation records; and, last in the dump, what `track` and `check` know. */
cs_section cs_heap_write_records, cs_heap_write_snapshot;
