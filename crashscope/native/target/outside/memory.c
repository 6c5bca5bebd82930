/* Each call into Python costs as much as thousands of peeks, so whole pages are read and kept. */
#include "target/memory.h"

#include "target/outside/target.h"

enum { CACHED_PAGES = 1024 };

static struct cached {
    uintptr_t address;
    enum { EMPTY, UNREADABLE, READ } state;
} cached[CACHED_PAGES];
static unsigned char contents[CACHED_PAGES][CS_OUTSIDE_PAGE];

const struct cs_outside_target *cs_outside;

void cs_outside_select(const struct cs_outside_target *target) {
    cs_outside = target;
    memset(cached, 0, sizeof cached);
}

/* Our copy of the byte, or NULL. */
static const unsigned char *copy_of(uintptr_t address) {
    uintptr_t page = address & -(uintptr_t)CS_OUTSIDE_PAGE;
    size_t index = (size_t)(cs_hash_mix(0, page / CS_OUTSIDE_PAGE) % CACHED_PAGES);
    if (cached[index].state == EMPTY || cached[index].address != page)
        cached[index] =
            (struct cached){page, cs_outside->read_page(page, contents[index]) ? READ : UNREADABLE};
    return cached[index].state == READ ? &contents[index][address - page] : NULL;
}

uintptr_t cs_outside_load(uintptr_t address, size_t size, uintptr_t fallback) {
    uintptr_t value = 0;
    for (size_t i = 0; i < size; i++) {
        const unsigned char *byte = copy_of(address + i);
        if (!byte) return fallback;
        value |= (uintptr_t)*byte << 8 * i; /* every CPU that we support is little-endian */
    }
    return value;
}
