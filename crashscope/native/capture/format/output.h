/* Where a dump's bytes go: the chosen folder, failing that the temporary one, failing that standard
 * error. The text is kept, so that a write that fails part way can start again elsewhere. */
#pragma once

#include "base/base.h"

/* `replaced` is an earlier dump of ours for this one to replace, or NULL. */
void cs_output_open(const char *replaced, bool is_snapshot);
void cs_output_add(const char *bytes, size_t size);
void cs_output_flush(void);
size_t cs_output_size(void);

/* The path, "-" for standard error, or NULL if the dump went nowhere. */
const char *cs_output_close(void);
