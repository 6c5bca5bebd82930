/* The resident memory in the program's own mappings, by stack, as it was last measured. The table
 * never moves, so reading it needs no lock; a reader may then see parts of two measurements. */
#pragma once

#include "heap/model/block.h"
#include "heap/tables/totals.h"

/* Keeps the largest of these sums, whose keys are stacks. */
void cs_mapped_publish(struct cs_totals *by_stack);

uint64_t cs_mapped_bytes(void);

/* Adds each stack's bytes, with no blocks. */
void cs_mapped_add_to(struct cs_totals *by_stack);

/* See state/published.h. */
void cs_mapped_fetch(void);
