/* Telling the blocks of repeated work from those of work that is done once.
 *
 * A line of the program that starts a library, or compiles a function, allocates at one new site
 * after another until it is done. A line that is run again and again soon reaches no new site: it
 * has warmed up. So a block counts as warm if no new site was reached, from the line that led to
 * it, after the block was allocated. Many warm blocks from one stack are the mark of repeated work.
 *
 * This costs the allocation hooks nothing. Every block bears the number of the last checkpoint
 * anyway, and a new site only has to begin another. */
#pragma once

#include "heap/model/block.h"

/* For a stack that has allocated, whenever a thread meets it anew. */
void cs_warm_up_note(cs_stack_id stack);

/* The blocks of this stack are warm from this checkpoint on. Those of an import never are. */
uint32_t cs_warm_up_end(cs_stack_id stack);
