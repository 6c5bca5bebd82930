/* Which machine words a dump may show: small numbers, addresses and poison patterns. Anything else
 * could be the program's data. */
#pragma once

#include "target/fault.h"

/* Call it once the mappings are read. `fault` is NULL if there is none. */
void cs_privacy_start(const struct cs_fault *fault);

/* NULL if the word may be shown; else "text" or "data", to stand in its place. */
const char *cs_withheld(uintptr_t word);

/* Adds a field with the word, or with what stands in its place. */
void cs_field_word(const char *key, uintptr_t word);

/* The next mapping, from index `*index` on, that a pointer cut to 32 bits may have pointed into. */
bool cs_find_truncated(uintptr_t word, size_t *index);

/* A program may pass any of its data to free(), so a recorded address may be shown only if it could
 * be that of a block. */
bool cs_could_be_block(uintptr_t word);

/* Adds a field with the size of an allocation that failed, unless it may be data that the program
 * took for a length. */
void cs_field_refused_size(const char *key, uintptr_t size);

/* Whether the address is in a block that an allocation record names, though it may have been
 * unmapped since. The section of those records supplies this. */
bool cs_heap_remembers(uintptr_t address);
