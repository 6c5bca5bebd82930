#include "heap/check/guards.h"

#include "heap/model/system.h"
#include "heap/stacks/sites.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/memory.h"

enum {
    /* A slot may be twice the size of its block, and its address space is never given back. */
    LARGEST = CS_WORD == 8 ? 64 << 20 : 4 << 20,
    CHUNK_SIZE = 4 << 20, /* slots are cut from mappings of this size, to save system calls */
    /* Each guarded block takes a page, so with 64 bits they add at most 256 MB. */
    MOST_OPEN = CS_WORD == 8 ? 1 << 16 : 1 << 13,
    GRADES = 16,                        /* enough for LARGEST, in pages of 4 KB */
    GUARD_PAGES = CS_WORD == 8 ? 3 : 1, /* so that a long jump does not land in the next block */
    SITE_COUNTERS = 1 << 18, /* indexed by a hash; sites that collide share their guards */
    MOST_CHUNKS = 4096,
    SHARE_OF_LIMIT = 16, /* chunks are never unmapped, so they get only this part of a limit */
};

struct chunk {
    uintptr_t start, end;
};

/* A slot of grade N is 2^N pages and a guard. Its block lies at the end, and only the pages
 * that the block touches are open. A chunk begins with a guard too. */
static struct {
    cs_lock lock;
    struct cs_array spare[GRADES]; /* the ends of slots */
    uintptr_t next, end;           /* of the newest chunk */
    void *_Atomic chunks;
    uint64_t mapped_bytes;
    _Atomic size_t chunk_count;
} pool;

static _Atomic size_t open_count;
static atomic_bool were_refused;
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

static size_t most_open(void) {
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

/* Counts the block, and returns how many the site had before. */
static uint32_t count_at_site(_Atomic uint32_t *counters, const struct cs_block *block) {
    _Atomic uint32_t *counter = &counters[cs_site_of(block->allocated) % SITE_COUNTERS];
    uint32_t count = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, count + 1, memory_order_relaxed);
    return count;
}

static uintptr_t first_page(const struct cs_block *block) {
    return block->start & -cs_os_page_size();
}

static uintptr_t guard_page(const struct cs_block *block) {
    return (block->start + block->size + cs_os_page_size() - 1) & -cs_os_page_size();
}

static size_t guard_size(void) { return GUARD_PAGES * cs_os_page_size(); }

static unsigned grade_for(size_t bytes) {
    unsigned grade = 0;
    while (cs_os_page_size() << grade < bytes) grade++;
    return grade;
}

static bool is_within_share(size_t more) {
    return pool.mapped_bytes + more <= address_space_limit / SHARE_OF_LIMIT;
}

static bool add_chunk(size_t least) {
    size_t size = CS_MAX(least + guard_size(), (size_t)CHUNK_SIZE);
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
static uintptr_t take_slot(unsigned grade) {
    size_t size = (cs_os_page_size() << grade) + guard_size();
    if (!cs_lock_take(&pool.lock)) return 0;
    struct cs_array *spare = &pool.spare[grade];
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

bool cs_guard_allocate(struct cs_block *block, size_t alignment) {
    if (!block->allocated || !block->size || block->size > LARGEST || alignment > cs_os_page_size())
        return false;
    _Atomic uint32_t *counters = cs_own_table(&site_counts, SITE_COUNTERS * sizeof *counters);
    if (!counters) return false;
    uint32_t count = count_at_site(counters, block);
    if (!can_afford(block, count) && !take_spare_guard(block)) return false;
    /* A block can touch a guard page on only one side. Overflows are the more common, so only every
     * fifth block is put at the start of its page, where it catches underflows instead. */
    enum { UNDERFLOW_EVERY = 5 };
    if (count % UNDERFLOW_EVERY == UNDERFLOW_EVERY - 2) alignment = cs_os_page_size();
    size_t rounded = (block->size + alignment - 1) & -alignment;
    uintptr_t guard = take_slot(grade_for(rounded));
    if (!guard) return false;
    block->start = guard - rounded;
    block->layout = CS_LAYOUT_GUARDED;
    if (!cs_os_open_pages(first_page(block), guard - first_page(block))) {
        cs_guard_reuse(block);
        were_refused = true;
        return false;
    }
    open_count++;
    return true;
}

bool cs_guards_were_refused(void) { return were_refused; }

void cs_guard_close(const struct cs_block *block) {
    size_t size = guard_page(block) - first_page(block);
    if (!cs_os_close_pages(first_page(block), size)) memset((void *)first_page(block), 0, size);
    open_count--;
}

void cs_guard_reuse(const struct cs_block *block) {
    if (!cs_lock_take(&pool.lock)) return;
    struct cs_array *spare = &pool.spare[grade_for(guard_page(block) - block->start)];
    uintptr_t *slot = cs_array_add(spare, sizeof *slot);
    if (slot) *slot = guard_page(block);
    cs_lock_release(&pool.lock);
}

bool cs_guards_hold(uintptr_t address) {
    for (size_t i = 0; i < pool.chunk_count; i++) {
        const struct chunk *chunk = (struct chunk *)pool.chunks + i;
        if (cs_within(address, chunk->start, chunk->end)) return true;
    }
    return false;
}

/* A thread that was left behind with the lock may have been changing them. */
static void drop_spare_slots(void) {
    if (pool.lock) memset(pool.spare, 0, sizeof pool.spare);
}
CS_AFTER_FORK(drop_spare_slots);
