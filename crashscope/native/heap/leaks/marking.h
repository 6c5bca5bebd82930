/* Following pointers from block to block. Any aligned word that holds an address inside a block
 * counts as a pointer to it. */
#pragma once

#include "heap/leaks/index.h"
#include "heap/leaks/suspects.h"
#include "heap/profile/profile.h"

struct cs_marking {
    struct cs_block_index index;
    struct cs_array pending; /* ranges that are still to be read */
    bool failed;             /* memory ran out */

    /* NULL in the first pass. In the second, tagged and unaligned pointers count too. */
    struct cs_suspects *suspects;

    /* The collector's lists link every container, even one whose reference count has leaked. Those
     * links need not count after a collection, or if python_garbage.h marks the garbage. */
    bool ignores_collector;
    uintptr_t int_type, dict_type; /* Python's, or 0 */

    /* By site, the leaked objects that garbage leads to. They count as reached, so the second pass
     * does not meet them again, but they still show that their site leaks. */
    struct cs_totals leaked_in_garbage;

    enum cs_source {
        CS_SOURCE_PLAIN,
        CS_SOURCE_POOL,     /* the words being read are in blocks that we have not seen */
        CS_SOURCE_ALLOCATOR /* the same, or they are the allocator's own */
    } source;

    /* After the reachable blocks have been marked, each lost one in turn is the `leader`, and what
     * it leads to is added to `lost` as lost through it. */
    struct cs_block leader;
    struct cs_totals *lost;
};

/* For the thread that holds the dump lock. */
extern struct cs_marking cs_marking;

/* Each marks all that it leads to. */
void cs_mark_from_range(uintptr_t start, uintptr_t end);
void cs_mark_from_pointer(uintptr_t pointer);

/* Begins the second pass: what was lost is unmarked again, and is suspect. False if memory is
 * exhausted. */
bool cs_suspect_lost_blocks(void);

/* In the second pass, reads again all the blocks that have been reached. */
void cs_mark_from_reached(void);

/* Takes a block to be lost directly, unless it is marked. Of blocks that point to each other in a
 * ring, the first to be taken stays so. */
void cs_mark_lost_from(struct cs_position position, struct cs_totals *lost);

/* Adds up every block that is still unmarked. */
void cs_mark_lost(struct cs_totals *lost);
