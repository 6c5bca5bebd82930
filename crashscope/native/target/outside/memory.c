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

/* Every loop that damaged memory could keep going reads that memory, so it is ended from here. */
uintptr_t cs_outside_load(uintptr_t address, size_t size, uintptr_t fallback) {
    static unsigned loads;
    if (++loads % LOADS_BETWEEN_CHECKS == 0) cs_check_time_limit();
    uintptr_t value = 0;
    const unsigned char *byte = NULL;
    for (size_t i = 0; i < size; i++, byte++) {
        if (!byte || (address + i) % CS_OUTSIDE_PAGE == 0) byte = copy_of(address + i);
        if (!byte) return fallback;
        value |= (uintptr_t)*byte << 8 * i; /* every CPU that we support is little-endian */
    }
    return value;
}
