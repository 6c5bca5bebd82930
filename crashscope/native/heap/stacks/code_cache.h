/* What was learnt of the code objects that allocate, so that the location of a new instruction
 * costs the same however long their names and line tables are. The lock of locations.c protects it.
 */
#pragma once

#include "cpython/code.h"

struct cs_known_code {
    _Atomic uintptr_t code; /* 0 if the entry is free */

    /* For locations.c. These are valid only while `file` is not 0. */
    uint32_t file, name;     /* where the names are in its table */
    uint32_t line, location; /* the latest that was asked for */
    uint32_t lookups;

    struct cs_line_cursor last; /* of the latest lookup, as the next is mostly just after it */
    uint16_t first_bookmark, bookmarks_set, bookmark_room; /* a short line table gets no room */
};

/* The entry of a code object. A new one takes the place of another. */
struct cs_known_code *cs_known_code_of(uintptr_t code);

/* The same as cs_python_code_line(), for the code object of this entry. */
uint32_t cs_known_code_line(struct cs_known_code *entry, uintptr_t code, intptr_t instruction);

/* For a code object that is being freed. It needs no lock. */
void cs_code_cache_forget(uintptr_t code);

/* Sets every `file` to 0. */
void cs_code_cache_forget_names(void);
