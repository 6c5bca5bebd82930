/* Which machine words a dump may show: small numbers, addresses and poison patterns. Anything else
 * could be the program's data. */
#pragma once

#include "capture/dump.h"

/* Call it once the mappings are read. `fault` is NULL if there is none. */
void cs_privacy_start(const struct cs_fault *fault);

/* NULL if the word may be shown; else "text" or "data", to stand in its place. */
const char *cs_withheld(uintptr_t word);

void cs_field_word(const char *key, uintptr_t word);

/* The next mapping, from index `*index` on, that a pointer cut to 32 bits may have pointed into. */
bool cs_find_truncated(uintptr_t word, size_t *index);
