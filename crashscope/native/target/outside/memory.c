/* Each call into Python costs as much as thousands of peeks, so whole pages are read and kept. */
#include "target/memory.h"

#include "state/outside/isolation.h"
#include "target/mappings.h"
#include "target/outside/target.h"

enum { CACHED_PAGES = 1024, LOADS_BETWEEN_CHECKS = 1 << 16 };

static struct cached {
    uintptr_t address;
    bool is_filled, is_readable, may_change;
} cached[CACHED_PAGES];
static unsigned char contents[CACHED_PAGES][CS_OUTSIDE_PAGE];

const struct cs_outside_target *cs_outside;

void cs_outside_select(const struct cs_outside_target *target) {
    cs_outside = target;
    cs_outside_library = (struct cs_module){.start = 0};
    cs_mappings_clear();
    memset(cached, 0, sizeof cached);
}

void cs_outside_forget_writable(void) {
    for (size_t i = 0; i < CACHED_PAGES; i++) cached[i].is_filled &= !cached[i].may_change;
}

static CS_NOINLINE void fill(size_t index, uintptr_t page) {
    const struct cs_mapping *mapping = cs_mapping_at(page);
    cs_check_time_limit();
    cached[index] = (struct cached){.address = page,
                                    .is_filled = true,
                                    .is_readable = cs_outside->read_page(page, contents[index]),
                                    .may_change = !mapping || mapping->access[1] == 'w'};
}

/* Our copy of the byte, or NULL. */
CS_INLINE const unsigned char *copy_of(uintptr_t address) {
    uintptr_t page = address & -(uintptr_t)CS_OUTSIDE_PAGE;
    size_t index = (size_t)(cs_hash_mix(0, page / CS_OUTSIDE_PAGE) % CACHED_PAGES);
    if (!cached[index].is_filled || cached[index].address != page) fill(index, page);
    return cached[index].is_readable ? &contents[index][address - page] : NULL;
}

static CS_NOINLINE uintptr_t load_across_pages(uintptr_t address, size_t size, uintptr_t fallback) {
    uintptr_t value = 0;
    for (size_t i = 0; i < size; i++) {
        const unsigned char *byte = copy_of(address + i);
        if (!byte) return fallback;
        value |= (uintptr_t)*byte << 8 * i;
    }
    return value;
}

/* Every loop that damaged memory could keep going reads that memory, so it is ended from here. */
uintptr_t cs_outside_load(uintptr_t address, size_t size, uintptr_t fallback) {
    static unsigned loads;
    if (CS_UNLIKELY(++loads % LOADS_BETWEEN_CHECKS == 0)) cs_check_time_limit();
    if (address % CS_OUTSIDE_PAGE > CS_OUTSIDE_PAGE - CS_WORD)
        return load_across_pages(address, size, fallback);
    const unsigned char *bytes = copy_of(address);
    if (!bytes) return fallback;
    uintptr_t word;
    memcpy(&word, bytes, sizeof word);
    return word & UINTPTR_MAX >> 8 * (CS_WORD - size); /* every CPU of ours is little-endian */
}
