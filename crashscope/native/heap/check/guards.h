/* Blocks that lie against an inaccessible page, so that a stray access faults where it is made.
 * Each costs a page of memory and microseconds, so every site gets its first few and then a sample.
 */
#pragma once

#include "heap/model/block.h"

/* Given its size and stack, fills in the block's start and layout if it can be afforded. The block
 * is zeroed. */
bool cs_guard_allocate(struct cs_block *block, size_t alignment);

/* Whether a block that was due a guard page has gone without, because the system refused the pages
 * or they did not fit a limit on the address space. */
bool cs_guards_were_refused(void);

/* Makes the block itself inaccessible; later, lets another have its pages. */
void cs_guard_close(const struct cs_block *block);
void cs_guard_reuse(const struct cs_block *block);

/* How many times the quarantines are to be halved, to fit the limit on the address space. That was
 * last read when guards took more of it, or by the second function. */
extern _Atomic unsigned cs_quarantine_halvings __attribute__((visibility("hidden")));
void cs_guards_read_limit(void);

/* Whether the address is among guarded blocks and their guard pages. */
bool cs_guards_hold(uintptr_t address);
