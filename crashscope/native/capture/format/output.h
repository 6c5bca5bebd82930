/* Where a dump's bytes go. There is a route of destinations for each kind of dump, and the next is
 * tried if one fails. The text is kept, so that a write that fails part way can start again. */
#pragma once

#include "base/base.h"

enum cs_route {
    CS_TO_FILE,     /* the chosen folder, `crashscope run`, the temporary folder, standard error */
    CS_TO_RUN,      /* the same, but `crashscope run` first */
    CS_TO_SNAPSHOT, /* a new snapshot, in one of the two folders */
    CS_TO_REPLACE,  /* in place of an earlier dump of ours, atomically */
    CS_TO_ASKER,    /* `crashscope dump`, which listens as `crashscope run` does */
};

/* Stands for the path of a dump that `crashscope run` has taken. */
#define CS_HANDED_TO_RUN "(run)"

/* `replaced` is the path for CS_TO_REPLACE, or the socket's name for CS_TO_ASKER. */
void cs_output_open(enum cs_route route, const char *replaced);
void cs_output_add(const char *bytes, size_t size);
void cs_output_flush(void);
size_t cs_output_size(void);

/* The path; "-" for standard error; CS_HANDED_TO_RUN; or NULL if the dump went nowhere. */
const char *cs_output_close(void);
