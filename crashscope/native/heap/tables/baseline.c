#include "heap/tables/baseline.h"

#include "heap/model/system.h"
#include "os/memory.h"
#include "state/dump_lock.h"
#include "target/memory.h"

enum { LINE = 64, MOST_LINES = 1 << 23, FILTER_BITS = 1 << 20 };

struct run {
    uintptr_t start, end;
    size_t first_sum;
};

static struct cs_array runs, sums;
static void *_Atomic filter_table;
static atomic_bool filter_is_used;

static uint32_t sum_of_line(uintptr_t line) {
    uint64_t sum = 0;
    for (uintptr_t at = 0; at < LINE; at += CS_WORD) sum += cs_hash_mix(at, cs_peek(line + at));
    return (uint32_t)sum;
}

/* Memory may go while it is read, and then every word of it would fault. */
static void add_run(uintptr_t start, uintptr_t end) {
    bool fits = sums.count + (end - start) / LINE <= sums.capacity_bytes / sizeof(uint32_t);
    struct run *run = fits ? cs_array_add(&runs, sizeof *run) : NULL;
    if (!run) return;
    *run = (struct run){start, start, sums.count};
    for (; run->end < end && cs_readable(run->end); run->end += LINE)
        ((uint32_t *)sums.items)[sums.count++] = sum_of_line(run->end);
}

static void drop(void) {
    cs_array_free(&runs);
    cs_array_free(&sums);
    if (!atomic_exchange(&filter_is_used, false)) return;
    _Atomic uint32_t *freed_filter = filter_table;
    for (size_t i = 0; i < FILTER_BITS / 32; i++)
        atomic_store_explicit(&freed_filter[i], 0, memory_order_relaxed);
}

void cs_baseline_take(void) {
    uint64_t held = cs_dump_lock();
    drop();
    cs_mappings_read();
    size_t most = (size_t)CS_MIN(2 * cs_os_resident().bytes / LINE, (uint64_t)MOST_LINES);
    bool has_room = cs_own_table(&filter_table, FILTER_BITS / 8) &&
                    cs_array_reserve(&sums, most * sizeof(uint32_t));
    for (const struct cs_mapping *each = cs_mappings;
         has_room && each < cs_mappings + cs_mapping_count; each++)
        if (strcmp(each->access, "rw-p") == 0 && (!*each->path || *each->path == '['))
            cs_os_each_written_range(each, each->start, each->end, add_run);
    cs_dump_unlock(held);
}

void cs_baseline_drop(void) {
    uint64_t held = cs_dump_lock();
    drop();
    cs_dump_unlock(held);
}

static uint32_t filter_bit(uintptr_t address) {
    return (uint32_t)cs_hash_mix(0, address) % FILTER_BITS;
}

void cs_baseline_note_unseen_free(uintptr_t address) {
    uint32_t bit = filter_bit(address);
    _Atomic uint32_t *freed_filter = filter_table;
    if (!freed_filter) return;
    if (!filter_is_used) filter_is_used = true;
    freed_filter[bit / 32] |= 1U << bit % 32;
}

static bool is_unchanged(uintptr_t source) {
    const struct run *run = runs.items;
    for (size_t count = runs.count; count > 1; count -= count / 2)
        run += run[count / 2].start <= source ? count / 2 : 0;
    return runs.count && cs_within(source, run->start, run->end) &&
           ((uint32_t *)sums.items)[run->first_sum + (source - run->start) / LINE] ==
               sum_of_line(source & -(uintptr_t)LINE);
}

bool cs_baseline_is_junk(uintptr_t source, uintptr_t target, const struct cs_block *block) {
    enum { LARGEST_HEADER = 64 };
    uintptr_t offset = target - block->start;
    uint32_t bit = filter_bit(block->start);
    const _Atomic uint32_t *freed_filter = filter_table;
    return freed_filter && (offset > LARGEST_HEADER || offset % CS_WORD) &&
           !(freed_filter[bit / 32] >> bit % 32 & 1) && is_unchanged(source);
}
