#include "heap/tables/regions.h"

#include "os/memory.h"

void *_Atomic cs_region_leaves;
struct cs_stripe cs_stripes[CS_STRIPES];

/* By size class. A table is renewed when four fifths are used. With these steps, one that has grown
 * takes at most 28 bytes a block. */
static const uint16_t capacities[] = {3,    5,    8,    11,   15,   21,   30,    42,   59,
                                      83,   116,  162,  227,  318,  445,  623,   872,  1221,
                                      1709, 2393, 3350, 4690, 6566, 9192, 12869, 16000};

enum {
    CHUNK_SIZE = 1 << 20, /* tables are cut from such mappings; the largest takes a quarter */
    REMEMBERED = 1 << 14, /* freed blocks that are kept after they have left their table */
};

/* Tables are never unmapped and keep their size, so even a stale one is safe to read. */
static struct {
    cs_lock lock;
    struct cs_region *spare[CS_COUNT(capacities)];
    char *chunk;
    size_t chunk_left;
    _Atomic size_t chunk_count;
    struct cs_block *freed; /* a ring */
    size_t freed_count;
} pool;

static size_t table_size(unsigned size_class) {
    return sizeof(struct cs_region) + capacities[size_class] * sizeof(struct cs_block_entry);
}

static uint16_t most_used(unsigned size_class) {
    return (uint16_t)(capacities[size_class] * 4 / 5);
}

static struct cs_region *cut_table(unsigned size_class) {
    size_t size = table_size(size_class);
    if (pool.chunk_left < size) {
        pool.chunk_left = 0;
        if (!(pool.chunk = cs_own_map(CHUNK_SIZE))) return NULL;
        pool.chunk_left = CHUNK_SIZE;
        pool.chunk_count++;
    }
    pool.chunk_left -= size;
    return (struct cs_region *)(pool.chunk + pool.chunk_left);
}

static struct cs_region *take_table(unsigned size_class) {
    if (!cs_lock_take(&pool.lock)) return NULL;
    struct cs_region *spare = pool.spare[size_class],
                     *table = spare ? spare : cut_table(size_class);
    if (spare) pool.spare[size_class] = spare->next_spare;
    cs_lock_release(&pool.lock);
    if (!table) return NULL;
    if (spare)
        memset(table->entries, 0, capacities[size_class] * sizeof *table->entries);
    else
        table->capacity = capacities[size_class];
    table->room = most_used(size_class);
    table->size_class = (uint16_t)size_class;
    return table;
}

static bool is_in_use(const struct cs_block_entry *entry) {
    return entry->packed && cs_entry_state(entry) != CS_BLOCK_FREED;
}

static void remember_freed(const struct cs_region *table, uintptr_t address) {
    if (!pool.freed && !(pool.freed = cs_own_map(REMEMBERED * sizeof *pool.freed))) return;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct cs_block_entry *entry = &table->entries[i];
        if (cs_entry_state(entry) == CS_BLOCK_FREED && entry->checkpoint_or_freed)
            pool.freed[pool.freed_count++ % REMEMBERED] = cs_entry_block(entry, address);
    }
}

static void give_back(struct cs_region *table, uintptr_t address, bool has_freed) {
    cs_lock_take(&pool.lock);
    if (has_freed) remember_freed(table, address);
    table->next_spare = pool.spare[table->size_class];
    atomic_signal_fence(memory_order_release);
    pool.spare[table->size_class] = table;
    cs_lock_release(&pool.lock);
}

/* Both levels of the directory are nearly empty, and to read them whole would take a short process
 * a fifth of its time. So each ends with a flag for every run of entries that has been used. */
enum { ENTRIES_A_RUN = 256, RUNS = CS_REGIONS_A_LEAF / ENTRIES_A_RUN };
_Static_assert(CS_LEAVES <= CS_REGIONS_A_LEAF, "both levels have room for the same flags");

static atomic_bool *run_flag(void *table, size_t entries, uint64_t index) {
    return (atomic_bool *)((void **)table + entries) + index / ENTRIES_A_RUN;
}

static cs_region_slot *slot_for(uintptr_t address) {
    enum { LEAF_SIZE = CS_REGIONS_A_LEAF * sizeof(cs_region_slot) + RUNS };
    void *_Atomic *leaves = cs_own_table(&cs_region_leaves, CS_LEAVES * sizeof *leaves + RUNS);
    cs_region_slot *leaf = leaves ? cs_own_table(&leaves[cs_leaf_index(address)], LEAF_SIZE) : NULL;
    if (!leaf) return NULL;
    size_t index = address / CS_REGION_SIZE % CS_REGIONS_A_LEAF;
    *run_flag((void *)leaves, CS_LEAVES, cs_leaf_index(address)) = true;
    *run_flag((void *)leaf, CS_REGIONS_A_LEAF, index) = true;
    return &leaf[index];
}

/* The smallest size class of table that these blocks fill to at most five eighths, which leaves
 * room to add more before the next renewal. A table never shrinks, since its region is being filled
 * again.
 *
 * Freed blocks fill a table too. So one whose blocks come and go at many addresses would be renewed
 * all the time, and it grows instead if it is small or all tables together are. */
static unsigned size_class_for(size_t blocks, unsigned old_class, bool has_freed) {
    enum { SMALL_CLASS = 7, FEW_CHUNKS = 3 };
    bool is_cheap = old_class < SMALL_CLASS || pool.chunk_count <= FEW_CHUNKS;
    unsigned size_class = old_class + (has_freed && is_cheap && most_used(old_class) < CS_GRANULES);
    while (blocks * 8 > capacities[size_class] * 5U) size_class++;
    return size_class;
}

struct cs_region *cs_region_renew(uintptr_t address) {
    cs_region_slot *slot = slot_for(address);
    if (!slot) return NULL;
    struct cs_region *old = *slot;
    size_t old_capacity = old ? old->capacity : 0, kept = 0;
    for (size_t i = 0; i < old_capacity; i++) kept += is_in_use(&old->entries[i]);
    bool has_freed = old && kept < most_used(old->size_class);

    unsigned size_class = size_class_for(kept, old ? old->size_class : 0, has_freed);
    struct cs_region *table = take_table(size_class);
    if (!table) return NULL;
    for (size_t i = 0; i < old_capacity; i++)
        if (is_in_use(&old->entries[i]))
            *cs_region_entry(table, old->entries[i].packed % CS_GRANULES) = old->entries[i];
    table->room = (uint16_t)(table->room - kept);
    atomic_store_explicit(slot, table, memory_order_release);
    if (old) give_back(old, address, has_freed);
    return table;
}

bool cs_region_next(uintptr_t *address, uintptr_t end) {
    uint64_t last =
        CS_MIN((uint64_t)(end - 1) / CS_REGION_SIZE, (uint64_t)CS_LEAVES * CS_REGIONS_A_LEAF - 1);
    void *leaves = cs_region_leaves;
    for (uint64_t number = *address / CS_REGION_SIZE; leaves && number <= last; number++) {
        if (!*run_flag(leaves, CS_LEAVES, number / CS_REGIONS_A_LEAF)) {
            number |= (uint64_t)ENTRIES_A_RUN * CS_REGIONS_A_LEAF - 1;
            continue;
        }
        cs_region_slot *leaf = cs_region_leaf((size_t)(number / CS_REGIONS_A_LEAF));
        if (!leaf) {
            number |= CS_REGIONS_A_LEAF - 1;
        } else if (!*run_flag((void *)leaf, CS_REGIONS_A_LEAF, number % CS_REGIONS_A_LEAF)) {
            number |= ENTRIES_A_RUN - 1;
        } else if (atomic_load_explicit(&leaf[number % CS_REGIONS_A_LEAF], memory_order_relaxed)) {
            *address = (uintptr_t)(number * CS_REGION_SIZE);
            return true;
        }
    }
    return false;
}

bool cs_regions_recall(uintptr_t address, struct cs_block *block) {
    if (!cs_lock_take(&pool.lock)) return false;
    bool found = false;
    for (size_t age = 1; !found && age <= CS_MIN(pool.freed_count, (size_t)REMEMBERED); age++) {
        const struct cs_block *freed = &pool.freed[(pool.freed_count - age) % REMEMBERED];
        if ((found = freed->start == address)) *block = *freed;
    }
    cs_lock_release(&pool.lock);
    return found;
}

void cs_regions_forget_freed(void) {
    if (!cs_lock_take(&pool.lock)) return;
    pool.freed_count = 0;
    cs_lock_release(&pool.lock);
}
