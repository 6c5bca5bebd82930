#include "heap/tables/blocks.h"

/* The region's lock must be held. NULL if no block has started at exactly this address. */
static struct cs_block_entry *entry_at(uintptr_t address, struct cs_block *block) {
    struct cs_region *region = cs_region_at(address);
    struct cs_block_entry *entry = region ? cs_region_entry(region, cs_granule_of(address)) : NULL;
    if (!entry || !entry->packed || cs_entry_block(entry, address).start != address) return NULL;
    *block = cs_entry_block(entry, address);
    return entry;
}

bool cs_blocks_retire(uintptr_t address, cs_stack_id freed, bool by_python,
                      struct cs_block *before) {
    *before = (struct cs_block){.state = CS_BLOCK_UNKNOWN};
    if (!cs_lock_take(cs_region_lock(address))) return false;
    struct cs_block_entry *entry = entry_at(address, before);
    if (entry && before->state == CS_BLOCK_LIVE &&
        (!by_python || before->layout || before->family == CS_FAMILY_PYTHON)) {
        cs_entry_set_state(entry, before->layout ? CS_BLOCK_HELD : CS_BLOCK_FREED);
        entry->checkpoint_or_freed = freed;
    }
    cs_lock_release(cs_region_lock(address));
    return true;
}

static struct cs_block find(uintptr_t address, bool let_go) {
    struct cs_block block = {.state = CS_BLOCK_UNKNOWN};
    if (!cs_lock_take(cs_region_lock(address))) return block;
    struct cs_block_entry *entry = entry_at(address, &block);
    if (entry && let_go && block.state == CS_BLOCK_HELD) cs_entry_set_state(entry, CS_BLOCK_FREED);
    cs_lock_release(cs_region_lock(address));
    return block;
}

struct cs_block cs_blocks_find(uintptr_t address) { return find(address, false); }
struct cs_block cs_blocks_let_go(uintptr_t address) { return find(address, true); }

static void visit_region(uintptr_t address, cs_block_visitor *visit, void *state, bool locking) {
    if (locking && !cs_lock_take(cs_region_lock(address))) return;
    const struct cs_region *region = cs_region_at(address);
    for (size_t i = 0; i < region->capacity; i++) {
        struct cs_block block = cs_entry_block(&region->entries[i], address);
        if (block.state == CS_BLOCK_LIVE || block.state == CS_BLOCK_HELD) visit(&block, state);
    }
    if (locking) cs_lock_release(cs_region_lock(address));
}

void cs_blocks_each(cs_block_visitor *visit, void *state, bool locking) {
    for (uintptr_t address = 0; cs_region_next(&address, UINTPTR_MAX);) {
        visit_region(address, visit, state, locking);
        if (!(address += CS_REGION_SIZE)) break;
    }
}

struct search {
    uintptr_t address;
    struct cs_block nearest_below;
};

static void keep_nearest(const struct cs_block *block, void *state) {
    struct search *search = state;
    if (block->start <= search->address && block->start > search->nearest_below.start)
        search->nearest_below = *block;
}

struct cs_block cs_blocks_below(uintptr_t address) {
    enum { MOST_REGIONS = 1024 };
    struct search search = {.address = address};
    for (uintptr_t back = 0;
         back < MOST_REGIONS && back <= address / CS_REGION_SIZE && !search.nearest_below.state;
         back++) {
        uintptr_t at = address - back * CS_REGION_SIZE;
        if (cs_region_at(at)) visit_region(at, keep_nearest, &search, true);
    }
    return search.nearest_below;
}

struct cs_block cs_blocks_around(uintptr_t address) {
    struct cs_block block = cs_blocks_below(address);
    if (!cs_block_holds(&block, address)) block.state = CS_BLOCK_UNKNOWN;
    return block;
}

void cs_blocks_exempt(uintptr_t address) {
    struct cs_block block = cs_blocks_find(address);
    if (block.state != CS_BLOCK_LIVE) block = cs_blocks_around(address);
    block.allocated = 0;
    if (block.state == CS_BLOCK_LIVE) cs_blocks_add(&block);
}

/* An entry cannot become unused without breaking the search for others, so it stays as a freed
 * block of which nothing is known. */
void cs_blocks_forget(uintptr_t start, uintptr_t end) {
    for (uintptr_t address = start; cs_region_next(&address, end);) {
        if (!cs_lock_take(cs_region_lock(address))) return;
        struct cs_region *region = cs_region_at(address);
        for (size_t i = 0; i < region->capacity; i++) {
            struct cs_block block = cs_entry_block(&region->entries[i], address);
            if (block.state && cs_within(block.start, start, end) &&
                (!block.layout || block.state == CS_BLOCK_FREED))
                region->entries[i] = cs_entry_from(
                    &(struct cs_block){.start = block.start, .state = CS_BLOCK_FREED});
        }
        cs_lock_release(cs_region_lock(address));
        if (!(address += CS_REGION_SIZE)) break;
    }
}

static void release_stripes(size_t count) {
    for (size_t i = 0; i < count; i++) cs_lock_release(&cs_stripes[i].lock);
}

bool cs_blocks_freeze(void) {
    for (size_t i = 0; i < CS_STRIPES; i++) {
        if (cs_lock_take(&cs_stripes[i].lock)) continue;
        release_stripes(i);
        return false;
    }
    cs_locks_expect_delay(true);
    return true;
}

void cs_blocks_thaw(void) {
    release_stripes(CS_STRIPES);
    cs_locks_expect_delay(false);
}
