/* A site stands for the stacks that are likely to come down to one line of the user's code. It errs
 * towards telling stacks apart: only symbols can say which line that is, and the report joins the
 * sites that share one. */
#pragma once

#include "heap/tables/stack_tree.h"

/* Unoptimised C++ containers take about eight frames to reach operator new. */
enum { CS_SITE_NATIVE_FRAMES = 12 };

/* With them go the innermost lines of Python, of the entry package and of the user, and one of the
 * import system. */
enum { CS_SITE_FRAMES = CS_SITE_NATIVE_FRAMES + 4 };

/* Copies from a new stack the frames that would make up its site, with at most this many native
 * ones, and a frame that shows it to be an import's. Returns how many: at most CS_SITE_FRAMES. */
size_t cs_site_extract(const struct cs_new_frame *frames, size_t count, size_t native_frames,
                       struct cs_new_frame *site);

uint32_t cs_site_of(cs_stack_id stack);

/* Visits the frames that make up a stack's site, from the innermost. */
void cs_site_each_frame(cs_stack_id stack, void (*visit)(const struct cs_node *node, void *state),
                        void *state);
