#include "heap/check/guards.h"

#include "heap/check/alignment.h"
#include "heap/check/callers.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/stacks/sites.h"
#include "heap/tables/regions.h"
#include "os/fork.h"
#include "os/limits.h"
#include "os/lock.h"
#include "os/memory.h"
#include "os/os.h"

enum {
    /* A slot may be twice the size of its block, and its address space is never given back. */
    LARGEST = CS_WORD == 8 ? 64 << 20 : 4 << 20,
    LARGEST_OF_ALL = CS_WORD == 8 ? 1 << 30 : 16 << 20, /* when all are guarded */
    /* Slots are cut from mappings of at least this size, to save system calls. */
    CHUNK_SIZE = 4 << 20,
    /* Each guarded block takes a page, so with 64 bits they add at most 256 MB. */
    MOST_OPEN = CS_WORD == 8 ? 1 << 16 : 1 << 13,
    SIZE_CLASSES = 20,                  /* enough for the largest, in pages of 4 KB */
    GUARD_PAGES = CS_WORD == 8 ? 3 : 1, /* so that a long jump does not land in the next block */
    SITE_COUNTERS = 1 << 18, /* indexed by a hash; sites that collide share their guards */
    MOST_CHUNKS = 4096,
    SHARE_OF_LIMIT = 16, /* chunks are never unmapped, so they get only this part of a limit */
};

struct chunk {
    uintptr_t start, end;
};

/* A slot of size class N is 2^N pages and a guard. Its block lies at the end, and only the pages
 * that the block touches are open. A chunk begins with a guard too. */
static struct {
    cs_lock lock;
    struct cs_array spare[SIZE_CLASSES]; /* the ends of slots */
    uintptr_t next, end;                 /* of the newest chunk */
    void *_Atomic chunks;
    uint64_t mapped_bytes;
    _Atomic size_t chunk_count;
} pool;

static _Atomic size_t open_count;
static _Atomic size_t most_open_of_all;
static atomic_bool were_refused, fell_short, objects_were_sampled, were_breached;
static bool samples_objects;
static void *_Atomic site_counts;
static _Atomic uint64_t address_space_limit = UINT64_MAX;
_Atomic unsigned cs_quarantine_halvings;

/* At their full lengths the quarantines hold about 1 GB of typical blocks and their guard pages. */
void cs_guards_read_limit(void) {
    static const uint64_t full_size = 1 << 30;
    uint64_t limit = cs_os_address_space_limit();
    address_space_limit = limit;
    unsigned halvings = 0;
    while (full_size >> halvings > limit / SHARE_OF_LIMIT) halvings++;
    cs_quarantine_halvings = halvings;
}

/* When all blocks are guarded, their pages may take a third of the memory that is left, and twice
 * the usual share of the mappings. A 32-bit process runs out of addresses first. */
void cs_guards_plan_for_all(void) {
    enum { SHARE_OF_MEMORY = 3, MOST_IN_32_BITS = 1 << 17, WITHOUT_LIMIT = 1 << 20 };
    struct cs_memory_limit limit = cs_os_tightest_memory_limit();
    uint64_t room = limit.bytes - CS_MIN(limit.used, limit.bytes);
    uint64_t most = limit.source ? room / SHARE_OF_MEMORY / cs_os_page_size() : WITHOUT_LIMIT;
    samples_objects = strcmp(cs_os_variable("PYTHONMALLOC"), "malloc") != 0;
    if (CS_WORD < 8) most = CS_MIN(most, (uint64_t)MOST_IN_32_BITS);
    most_open_of_all = CS_MAX(2 * CS_MIN((size_t)most / 2, cs_os_most_open_ranges()), (size_t)4);
}

static size_t most_open(void) {
    if (cs_heap_has(CS_GUARDS_ALL)) return most_open_of_all;
    return CS_MAX(CS_MIN(cs_os_most_open_ranges(), (size_t)MOST_OPEN), (size_t)4);
}

/* Whether a block gets a guard page, given how many its site has allocated before it.
 *
 * Most bugs show in a site's first few blocks, so those all get one. After that, a sample that
 * thins with each doubling of the count does. Large blocks get more: they waste little of their
 * pages, and whoever fills one hardly notices the system calls. As the guards run short each site
 * gets fewer, so that sites which are yet to come still get some. */
static bool can_afford(const struct cs_block *block, uint32_t count) {
    enum { LARGE = 16 << 10, FIRST_FEW = 16, SAMPLES_A_DOUBLING = 4, RAREST_SAMPLE = 1024 };
    size_t most = most_open();
    /* What an import allocates mostly stays for good, and would leave the program none. */
    if (cs_node_of(block->allocated)->in_import) most /= 4;
    size_t quarters_used = open_count * 4 / most;
    if (quarters_used >= 2) return quarters_used < 4 && count < 4 - quarters_used;
    uint32_t first_few = (uint32_t)(block->size >= LARGE ? 16 * FIRST_FEW : FIRST_FEW);
    if (count < first_few >> 2 * quarters_used) return true;
    uint32_t spacing = (1U << (31 - __builtin_clz(count))) / SAMPLES_A_DOUBLING;
    return count >= FIRST_FEW && count % CS_MIN(spacing, (uint32_t)RAREST_SAMPLE) == 0;
}

/* Beyond the samples there is a fixed stock of guards for any block. It lets a small program have
 * all its blocks guarded, so that every stale read faults, and costs a large one at most 48 MB. */
static bool take_spare_guard(const struct cs_block *block) {
    static _Atomic uint32_t taken;
    uint32_t spare = open_count < most_open() / 5 ? 12000 : 2048;
    return atomic_load_explicit(&taken, memory_order_relaxed) < spare &&
           block->family != CS_FAMILY_PYTHON && !cs_node_of(block->allocated)->in_import &&
           open_count < cs_os_most_open_ranges() / 4 && atomic_fetch_add(&taken, 1) < spare;
}

static uint32_t count_in(_Atomic uint32_t *counter) {
    uint32_t count = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, count + 1, memory_order_relaxed);
    return count;
}

/* Counts the block, and returns how many the site had before. Sites share counters by chance, which
 * would cost a new one its first guards, so each has two and goes by the lower. */
static uint32_t count_at_site(_Atomic uint32_t *counters, const struct cs_block *block) {
    uint32_t site = cs_site_of(block->allocated);
    uint32_t first = count_in(&counters[site % SITE_COUNTERS]);
    uint32_t second = count_in(&counters[cs_hash_mix(0, site) % SITE_COUNTERS]);
    return CS_MIN(first, second);
}

static uintptr_t first_page(const struct cs_block *block) {
    return block->start & -cs_os_page_size();
}

static uintptr_t guard_page(const struct cs_block *block) {
    return (block->start + block->size + cs_os_page_size() - 1) & -cs_os_page_size();
}

static size_t guard_size(void) { return GUARD_PAGES * cs_os_page_size(); }

static unsigned size_class_for(size_t bytes) {
    unsigned size_class = 0;
    while (cs_os_page_size() << size_class < bytes) size_class++;
    return size_class;
}

static bool is_within_share(size_t more) {
    return pool.mapped_bytes + more <= address_space_limit / SHARE_OF_LIMIT;
}

static bool add_chunk(size_t least) {
    /* Chunks grow with the pool, which keeps their list short. */
    size_t grown = (size_t)CS_MIN(pool.mapped_bytes / 16, (uint64_t)LARGEST) & -(size_t)CHUNK_SIZE;
    size_t size = CS_MAX(least + guard_size(), CS_MAX(grown, (size_t)CHUNK_SIZE));
    if (is_within_share(size)) cs_guards_read_limit();
    if (!is_within_share(size) || pool.chunk_count == MOST_CHUNKS) return false;
    struct chunk *chunks = cs_own_table(&pool.chunks, MOST_CHUNKS * sizeof *chunks);
    void *chunk = chunks ? cs_own_map(size) : NULL;
    if (!chunk) return false;
    if (!cs_os_close_pages((uintptr_t)chunk, size)) {
        cs_own_unmap(chunk, size);
        return false;
    }
    pool.end = 0;
    pool.next = (uintptr_t)chunk + guard_size();
    pool.end = (uintptr_t)chunk + size;
    chunks[pool.chunk_count] = (struct chunk){(uintptr_t)chunk, pool.end};
    pool.mapped_bytes += size;
    pool.chunk_count++;
    return true;
}

/* Returns the address of the slot's guard page, or 0. */
static uintptr_t take_slot(unsigned size_class) {
    size_t size = (cs_os_page_size() << size_class) + guard_size();
    if (!cs_lock_take(&pool.lock)) return 0;
    struct cs_array *spare = &pool.spare[size_class];
    uintptr_t guard = 0;
    if (spare->count)
        guard = ((uintptr_t *)spare->items)[--spare->count];
    else if (pool.next + size <= pool.end || add_chunk(size))
        guard = (pool.next += size) - guard_size();
    else
        were_refused = true;
    cs_lock_release(&pool.lock);
    return guard;
}

/* The alignment for a block at `check`, or 0 if it gets no guard page. */
static size_t alignment_of_sample(const struct cs_block *block) {
    _Atomic uint32_t *counters = cs_own_table(&site_counts, SITE_COUNTERS * sizeof *counters);
    if (!counters || !block->size || block->size > LARGEST) return 0;
    uint32_t count = count_at_site(counters, block);
    if (!can_afford(block, count) && !take_spare_guard(block)) return 0;
    /* A block can touch a guard page on only one side. Overflows are the more common, so only every
     * fifth block is put at the start of its page, where it catches underflows instead. */
    enum { UNDERFLOW_EVERY = 5 };
    return count % UNDERFLOW_EVERY == UNDERFLOW_EVERY - 2 ? cs_os_page_size() : CS_MALLOC_ALIGNMENT;
}

/* Python makes an object for nearly every step, and to guard them all is as slow as valgrind. So
 * after a site's first ones, those that the user's own extension did not ask for are sampled. */
static bool is_object_to_skip(const struct cs_block *block) {
    enum { FIRST = 1024, SPACING = 61 }; /* a prime, or a loop might always skip the same objects */
    if (block->family != CS_FAMILY_PYTHON || !samples_objects) return false;
    _Atomic uint32_t *counters = cs_own_table(&site_counts, SITE_COUNTERS * sizeof *counters);
    uint32_t count = counters ? count_at_site(counters, block) : 0;
    return count >= FIRST && count % SPACING && !cs_is_made_for_user(block);
}

/* The alignment for a block at `strict`, or 0 if it gets no guard page. The last eighth of the
 * guards is kept for a sample of each site. */
static size_t alignment_of_any(const struct cs_block *block) {
    bool is_short = open_count >= most_open() - most_open() / 8;
    if (block->size > LARGEST_OF_ALL || is_object_to_skip(block) ||
        (is_short && !alignment_of_sample(block)))
        return 0;
    return cs_strict_alignment(block);
}

/* A breach may have left any page of the slot open, written or protected. */
static bool open_slot(const struct cs_block *block) {
    size_t size = cs_guard_slot_size(block);
    uintptr_t guard = guard_page(block), slot = guard + guard_size() - size;
    if (were_breached && !(cs_os_protect_pages(slot, size, false) && cs_os_close_pages(slot, size)))
        return false;
    return cs_os_open_pages(first_page(block), guard - first_page(block));
}

static bool place(struct cs_block *block, size_t alignment) {
    size_t rounded = (block->size + alignment - 1) & -alignment;
    uintptr_t guard = take_slot(size_class_for(rounded));
    if (!guard) return false;
    block->start = guard - rounded;
    block->layout = CS_LAYOUT_GUARDED;
    if (!open_slot(block)) {
        cs_guard_reuse(block);
        were_refused = true;
        return false;
    }
    open_count++;
    return true;
}

bool cs_guard_allocate(struct cs_block *block, size_t alignment) {
    if (!block->allocated) return false;
    size_t least = alignment > cs_os_page_size() ? 0
                   : cs_heap_has(CS_GUARDS_ALL)  ? alignment_of_any(block)
                                                 : alignment_of_sample(block);
    /* Whoever asks for an alignment cares, and has always got at least the usual one. */
    if (alignment) alignment = CS_MAX(alignment, (size_t)CS_MALLOC_ALIGNMENT);
    return least && place(block, CS_MAX(least, alignment));
}

bool cs_guards_were_refused(void) { return were_refused; }

void cs_guards_fall_short(enum cs_family family) {
    atomic_bool *flag =
        family == CS_FAMILY_PYTHON && samples_objects ? &objects_were_sampled : &fell_short;
    if (!*flag && cs_heap_has(CS_GUARDS_ALL)) *flag = true;
}

bool cs_objects_were_sampled(void) { return objects_were_sampled; }

bool cs_guards_fell_short(void) { return fell_short && !were_refused; }

size_t cs_guard_slot_size(const struct cs_block *block) {
    return (cs_os_page_size() << size_class_for(guard_page(block) - block->start)) + guard_size();
}

bool cs_guards_breach(uintptr_t start, size_t size) {
    were_breached = true;
    return cs_os_open_pages(start, size) && cs_os_protect_pages(start, size, false);
}

void cs_guard_close(const struct cs_block *block) {
    size_t size = guard_page(block) - first_page(block);
    if (!cs_os_close_pages(first_page(block), size)) memset((void *)first_page(block), 0, size);
    open_count--;
}

void cs_guard_reuse(const struct cs_block *block) {
    if (!cs_lock_take(&pool.lock)) return;
    struct cs_array *spare = &pool.spare[size_class_for(guard_page(block) - block->start)];
    uintptr_t *slot = cs_array_add(spare, sizeof *slot);
    if (slot) *slot = guard_page(block);
    cs_lock_release(&pool.lock);
}

static const struct chunk *chunk_at(uintptr_t address) {
    for (size_t i = 0; i < pool.chunk_count; i++) {
        const struct chunk *chunk = (struct chunk *)pool.chunks + i;
        if (cs_within(address, chunk->start, chunk->end)) return chunk;
    }
    return NULL;
}

bool cs_guards_hold(uintptr_t address) { return chunk_at(address); }

/* Running off the end is far more common than the reverse, so a block above counts as further. */
static uint64_t distance_to(const struct cs_block *block, uintptr_t address) {
    uintptr_t end = block->start + block->size;
    if (address < block->start) return 2 * (uint64_t)(block->start - address);
    return address >= end ? address - end + 1 : 0;
}

/* A block that is more than eight pages away, which is over twice the width of a guard, is not
 * near. The search runs downwards, until it has met a block that starts below the address. */
struct cs_block cs_guarded_block_near(uintptr_t address, bool locking) {
    const struct chunk *chunk = chunk_at(address);
    struct cs_block nearest = {.state = CS_BLOCK_UNKNOWN};
    uint64_t least = 8 * cs_os_page_size();
    bool has_met = !chunk;
    for (uintptr_t at = (address + (uintptr_t)least) | (CS_REGION_SIZE - 1);
         !has_met && at >= chunk->start; at -= CS_REGION_SIZE) {
        if (locking && !cs_lock_take(cs_region_lock(at))) return (struct cs_block){0};
        const struct cs_region *region = cs_region_at(at);
        for (size_t i = 0; region && i < region->capacity; i++) {
            struct cs_block block = cs_entry_block(&region->entries[i], at);
            if (block.layout != CS_LAYOUT_GUARDED || block.state == CS_BLOCK_FREED) continue;
            has_met |= block.start <= address;
            if (distance_to(&block, address) >= least) continue;
            least = distance_to(&block, address);
            nearest = block;
        }
        if (locking) cs_lock_release(cs_region_lock(at));
    }
    return nearest;
}

/* A thread that was left behind with the lock may have been changing them. */
static void drop_spare_slots(void) {
    if (pool.lock) memset(pool.spare, 0, sizeof pool.spare);
}
CS_AFTER_FORK(drop_spare_slots);
