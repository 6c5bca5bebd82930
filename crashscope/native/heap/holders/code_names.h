/* Which names a dump may show.
 *
 * setattr(), globals() and type() turn any text into a name, and it may be the program's data. So a
 * name counts as code only if a function uses it, or if it is a word of the program's source. */
#pragma once

#include "heap/holders/search.h"

/* Start from a zeroed one, with the search set. */
struct cs_code_names {
    const struct cs_search *search;
    struct cs_totals words, files; /* by the hash of their text */
    bool has_functions;
};

/* `module` is the one in which the name is likeliest to be written, or 0. */
bool cs_is_code_name(struct cs_code_names *names, const char *name, uintptr_t module);

void cs_code_names_free(struct cs_code_names *names);

/* The path of a Python module's file; empty if it has none. */
void cs_module_source(uintptr_t module, char *path, size_t capacity);
