#include "heap/check/alignment.h"

#include "heap/check/callers.h"
#include "heap/stacks/sites.h"
#include "os/memory.h"
#include "os/pages.h"
#include "state/settings.h"

enum { SITE_FLAGS = 1 << 18 }; /* indexed by a hash; sites that collide share their alignment */

static void *_Atomic fully_aligned_sites;
static atomic_bool was_lowered;

static atomic_bool *flag_of(atomic_bool *flags, const struct cs_block *block) {
    return &flags[cs_site_of(block->allocated) % SITE_FLAGS];
}

size_t cs_strict_alignment(const struct cs_block *block) {
    size_t least = CS_MIN(cs_settings.alignment, cs_os_page_size());
    size_t by_size = block->size & -block->size;
    atomic_bool *flags = fully_aligned_sites;
    if (!by_size || CS_MAX(by_size, least) >= CS_MALLOC_ALIGNMENT ||
        (!least && !cs_is_users_block(block)) || (flags && *flag_of(flags, block)))
        return CS_MAX(least, (size_t)CS_MALLOC_ALIGNMENT);
    if (!was_lowered) was_lowered = true;
    return CS_MAX(by_size, least);
}

void cs_align_site_fully(const struct cs_block *block) {
    atomic_bool *flags = cs_own_table(&fully_aligned_sites, SITE_FLAGS * sizeof *flags);
    if (flags && block->allocated) *flag_of(flags, block) = true;
}

bool cs_alignment_was_lowered(void) { return was_lowered; }
