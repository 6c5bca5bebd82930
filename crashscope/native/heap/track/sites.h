/* A site stands for the stacks that are likely to come down to one line of the user's code. It errs
 * towards telling stacks apart: only symbols can say which line that is, and the report joins the
 * sites that share one. */
#pragma once

#include "heap/tables/stack_tree.h"

uint32_t cs_site_of(cs_stack_id stack);

/* Visits the frames that make up a stack's site, from the innermost. */
void cs_site_each_frame(cs_stack_id stack, void (*visit)(const struct cs_node *node, void *state),
                        void *state);
