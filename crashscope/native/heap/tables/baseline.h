/* Telling junk from pointers in blocks that are older than the tracking.
 *
 * Their unused bytes hold pieces of old addresses, which by chance lead into most large blocks. So
 * when tracking starts we keep a checksum of each cache line. A word in an unchanged line was
 * written before any tracked block existed, and can be a true pointer to one only if the very same
 * value was stored again. That is common for the start of a block, but hardly happens deep inside
 * it. */
#pragma once

#include "heap/model/block.h"

void cs_baseline_take(void);
void cs_baseline_drop(void);

/* Notes that an older block was freed. A new block at its address may well take over its role, and
 * old pointers into it are then no junk. */
void cs_baseline_note_unseen_free(uintptr_t address);

/* Whether the word at `source`, in an older block, is junk that leads to `target` in this one. */
bool cs_baseline_is_junk(uintptr_t source, uintptr_t target, const struct cs_block *block);
