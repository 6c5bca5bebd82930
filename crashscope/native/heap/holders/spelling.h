/* Putting names to the nodes of a search, in the notation of docs/heap-records.md. */
#pragma once

#include "heap/holders/code_names.h"

/* Adds the steps along these nodes, of which the first is a module or a Python frame. False if the
 * program has changed one of the named steps since the search took it. */
bool cs_spell_path(struct cs_search *search, struct cs_code_names *names, const uint32_t *nodes,
                   size_t count, struct cs_text *path);

/* If a node is a local of a waiting generator or coroutine, the code of that; else 0. */
uintptr_t cs_waiting_code(struct cs_search *search, uint32_t node);

/* Adds such a local, as standing for many. */
void cs_spell_waiting(struct cs_search *search, struct cs_code_names *names, uint32_t node,
                      struct cs_text *path);

/* The object that a node is, or is a part or a buffer of; 0 if there is none. */
uintptr_t cs_owning_object(const struct cs_search *search, uint32_t node);

/* Gives the name of an object's type, unless it may be data. */
void cs_spell_type(struct cs_code_names *names, uintptr_t object, char *name, size_t capacity);
