/* Every block that we have seen, by address. A freed one stays until its address is used again or
 * its room is needed, which is how a second free is known. Any thread may call anything here. */
#pragma once

#include "heap/tables/regions.h"

/* Replaces what was known of the address. False if memory is exhausted or the call is nested. */
CS_INLINE bool cs_blocks_add(const struct cs_block *block) {
    cs_lock *lock = cs_region_lock(block->start);
    if (CS_UNLIKELY(!cs_lock_take(lock))) return false;
    uint32_t granule = cs_granule_of(block->start);
    struct cs_region *region = cs_region_at(block->start);
    struct cs_block_entry *entry = CS_LIKELY(region) ? cs_region_entry(region, granule) : NULL;
    if (CS_UNLIKELY(!entry || (!entry->packed && !region->room))) {
        region = cs_region_renew(block->start);
        entry = region ? cs_region_entry(region, granule) : NULL;
    }
    if (CS_LIKELY(entry)) {
        if (!entry->packed) region->room--;
        *entry = cs_entry_from(block);
    }
    cs_lock_release(lock);
    return entry;
}

/* The usual release, of a live and plain block of this family, and of this size unless that is
 * 0: it is now freed. False, with nothing changed, in every other case. */
CS_INLINE bool cs_blocks_retire_plain(uintptr_t address, enum cs_family family, size_t size,
                                      cs_stack_id freed) {
    cs_lock *lock = cs_region_lock(address);
    struct cs_block plain = {.start = address, .state = CS_BLOCK_LIVE, .family = family};
    if (CS_UNLIKELY(address % CS_GRANULE || !cs_lock_take(lock))) return false;
    struct cs_region *region = cs_region_at(address);
    struct cs_block_entry *entry =
        CS_LIKELY(region) ? cs_region_entry(region, cs_granule_of(address)) : NULL;
    bool is_plain = entry &&
                    entry->packed % (1U << CS_SIZE_SHIFT) == cs_entry_from(&plain).packed &&
                    (!size || entry->packed >> CS_SIZE_SHIFT == size);
    if (CS_LIKELY(is_plain)) {
        cs_entry_set_state(entry, CS_BLOCK_FREED);
        entry->checkpoint_or_freed = freed;
    }
    cs_lock_release(lock);
    return is_plain;
}

/* Any release. `*before` is the block that starts here, as it was. If it was live it is now freed,
 * or held if it is checked; but `by_python` leaves the plain blocks of other families alone. False
 * if the call is nested. */
bool cs_blocks_retire(uintptr_t address, cs_stack_id freed, bool by_python,
                      struct cs_block *before);

CS_INLINE void cs_blocks_prefetch(uintptr_t address) {
    const struct cs_region *region = cs_region_at(address);
    if (region)
        __builtin_prefetch(&region->entries[cs_region_home(region, cs_granule_of(address))]);
}

/* The block that starts here, in any state. */
struct cs_block cs_blocks_find(uintptr_t address);

/* The same, and a held block becomes freed. */
struct cs_block cs_blocks_let_go(uintptr_t address);

/* The last live or held block that starts at or below the address; and the one that holds it. They
 * are slow, and give up 64 MB below it. */
struct cs_block cs_blocks_below(uintptr_t address);
struct cs_block cs_blocks_around(uintptr_t address);

/* The block that holds this address is never to be reported as lost, nor what it points to. */
void cs_blocks_exempt(uintptr_t address);

/* Drops what is known of the plain and the freed blocks of the regions that a range covers. */
void cs_blocks_forget(uintptr_t start, uintptr_t end);

/* Visits the live and held blocks. A dump, which must never wait, passes false for `locking`. */
typedef void cs_block_visitor(const struct cs_block *block, void *state);
void cs_blocks_each(cs_block_visitor *visit, void *state, bool locking);

/* Makes every other thread wait at its next allocation or free. False if the call is nested. */
bool cs_blocks_freeze(void);
void cs_blocks_thaw(void);
