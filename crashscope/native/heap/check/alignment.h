/* How far a guarded block is aligned, which decides how near to its guard page it can end.
 *
 * malloc() promises 16 bytes, so a block of 13 would have 3 to spare. But the size of a type is a
 * multiple of its alignment, so the largest power of two that divides a block's size is enough for
 * an array of anything, and leaves nothing to spare. It is too little for a structure with a string
 * after it, if its pointer carries a tag or an instruction insists on alignment. So `strict` uses
 * it only for the user's own blocks, and stops at each site where such an instruction faults. */
#pragma once

#include "heap/model/block.h"

/* What malloc() promises. */
enum { CS_MALLOC_ALIGNMENT = 16 };

/* For a block at `strict`, given its size, family and stack. It is at most a page. */
size_t cs_strict_alignment(const struct cs_block *block);

/* The later blocks of this one's site get all that malloc() promises. */
void cs_align_site_fully(const struct cs_block *block);

/* Whether any block has got less. */
bool cs_alignment_was_lowered(void);
