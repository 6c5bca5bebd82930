/* Blocks that show when they are misused. Each has a canary on both sides, or lies against a guard
 * page. Once freed it is held for a while: poisoned, or with its pages closed. */
#pragma once

#include "heap/check/misuse.h"
#include "heap/model/block.h"

enum { CS_CANARY_BYTE = 0xfd, CS_POISON_BYTE = 0xdd };

/* Whether an address is the poison of a freed block, give or take the offset of a field. */
CS_INLINE bool cs_is_near_poison(uintptr_t word) {
    enum { LARGEST_OFFSET = 4096 };
    return word - UINTPTR_MAX / 255 * CS_POISON_BYTE + LARGEST_OFFSET < 2 * LARGEST_OFFSET;
}

/* Given its size and stack, fills in the block's start and layout. `alignment` is what the program
 * asked for, or 0. False on failure. */
bool cs_checked_allocate(struct cs_block *block, size_t alignment, bool zeroed);

/* Checks the canaries of a block that the table now has as held, and puts it in quarantine. If they
 * are damaged, that is fatal misuse. */
void cs_checked_release(const struct cs_block *block);

/* Has the allocator resize a large block, which is then no longer held. */
bool cs_checked_may_resize(const struct cs_block *block, size_t size);
bool cs_checked_resize(const struct cs_block *old, struct cs_block *resized);

/* For a block that could not be entered in the table: gives it back, or makes it a plain one. */
void cs_checked_discard(const struct cs_block *block);
void *cs_checked_remove(const struct cs_block *block);

/* Asks the allocator, past our hooks. */
void *cs_allocate_plain(size_t size);
void *cs_allocate_zeroed(size_t size);
void *cs_allocate_aligned(size_t alignment, size_t size);
void cs_release_plain(void *block);

/* Whether a live block's canaries, or a held block's poison, have been written over. */
bool cs_checked_is_damaged(const struct cs_block *block, struct cs_misuse *misuse);
