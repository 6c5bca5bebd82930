/* Blocks that lie against an inaccessible page, so that a stray access faults where it is made.
 * Each costs a page of memory and microseconds. So at `check` every site gets its first few and
 * then a sample, and at `strict` every block but some of Python's gets one while memory lasts. */
#pragma once

#include "heap/model/block.h"

/* Call it before all blocks are to be guarded, while no other thread looks at the memory limits. */
void cs_guards_plan_for_all(void);

/* Given its size and stack, fills in the block's start and layout if it can be afforded. The block
 * is zeroed. `alignment` is what the program asked for, or 0. */
bool cs_guard_allocate(struct cs_block *block, size_t alignment);

/* Whether a block that was due a guard page has gone without, because the system refused the pages
 * or they did not fit a limit on the address space. */
bool cs_guards_were_refused(void);

/* At `strict`: notes that a block has none for another reason, and says whether any has. Python's
 * objects, of which only a part is meant to get one, are told apart. */
void cs_guards_fall_short(enum cs_family family);
bool cs_guards_fell_short(void);
bool cs_objects_were_sampled(void);

/* Makes the block itself inaccessible; later, lets another have its pages. */
void cs_guard_close(const struct cs_block *block);
void cs_guard_reuse(const struct cs_block *block);

/* The address space that the block takes, with its guard. */
size_t cs_guard_slot_size(const struct cs_block *block);

/* Makes pages accessible that were not meant to be, so that the program can go on. */
bool cs_guards_breach(uintptr_t start, size_t size);

/* How many times the quarantines are to be halved, to fit the limit on the address space. That was
 * last read when guards took more of it, or by the second function. */
extern _Atomic unsigned cs_quarantine_halvings __attribute__((visibility("hidden")));
void cs_guards_read_limit(void);

/* Whether the address is among guarded blocks and their guard pages. */
bool cs_guards_hold(uintptr_t address);

/* The live or held block that an access at such an address was most likely meant for; its state is
 * unknown if none is near. `locking` is as for cs_blocks_each(). */
struct cs_block cs_guarded_block_near(uintptr_t address, bool locking);
