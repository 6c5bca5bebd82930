/* The fill of a new block, and recognising it where it is used.
 *
 * Zeros would let most reads of uninitialised memory pass. On a 64-bit system each word of the fill
 * is 0xcdcd........cdcd, which is no valid address, and the middle encodes the stack that allocated
 * the block. So the fill names its origin however often it is copied. On a 32-bit system a pointer
 * has no room for that, and every byte is 0xcd. */
#pragma once

#include "heap/check/misuse.h"

enum { CS_UNINITIALISED_BYTE = 0xcd };

/* Fills this many bytes from the block's start. */
void cs_fill_uninitialised(const struct cs_block *block, size_t size);

/* Whether a pointer is the fill, give or take the offset of a field; and if so, the misuse. It
 * waits for no lock. */
bool cs_explain_uninitialised(uintptr_t pointer, struct cs_misuse *misuse);

/* Whether the memory holds a whole word of the fill of one of the user's blocks. */
bool cs_find_uninitialised(uintptr_t start, size_t size, struct cs_misuse *misuse);
