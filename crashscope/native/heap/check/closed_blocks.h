/* The quarantine of guarded blocks. Their pages are closed, so each costs only its share of the
 * page tables and its entry in ours: under a hundredth of the address space that it takes. That
 * space is what is bounded. */
#pragma once

#include "heap/model/block.h"

/* Closes a block that the table has as held, and gives the pages of the oldest to new blocks. */
void cs_closed_blocks_add(const struct cs_block *block);

/* Opens a closed block again, for a program that keeps going. It has what it last held, if that was
 * kept: the first 64 KB of each, for the last 64 MB. */
bool cs_closed_block_reopen(const struct cs_block *block);
