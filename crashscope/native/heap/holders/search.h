/* A breadth-first search of the heap, which leaves a tree of shortest paths from the roots.
 *
 * Whatever is reached first keeps its path, so roots are added in order of how much their names
 * tell. The search holds no lock and stops no thread. What changes under it may be missed. */
#pragma once

#include "heap/holders/block_map.h"
#include "heap/holders/references.h"

enum { CS_DEEPEST_PATH = 32, CS_SAMPLES_A_SITE = 64 };

struct cs_path_node {
    uintptr_t address; /* of an object or a block; for a root, of the module, frame or word */
    uint32_t parent;   /* a root is its own */
    uint32_t step : 4, depth : 6, is_object : 1, is_read : 1;
    uint32_t used_words : 20; /* of a block whose remainder is stale; 0 if that is not known */
};

/* A site whose holders are wanted. Each `stride` bytes of it that are reached give a sample. */
struct cs_sought_site {
    uint32_t site, sample_count;
    cs_stack_id stack; /* its largest */
    uint64_t bytes, stride, reached;
    struct cs_path_sample {
        uint32_t node, weight; /* in strides */
    } samples[CS_SAMPLES_A_SITE];
};

struct cs_search {
    /* The caller sets these, in a zeroed search. */
    uint32_t checkpoint; /* older blocks are followed, but not counted */
    size_t most_nodes;
    uint64_t deadline_ms, deadline_cpu_us; /* by the clock, and by the thread's own work */
    const _Atomic uint32_t *session; /* unless it is NULL, the search ends when this changes */
    uint32_t own_session;

    struct cs_array nodes, sought, code; /* `code` has that of the functions that were reached */
    struct cs_totals sought_places;      /* by site; the note is the place in `sought` */
    struct cs_block_map blocks;
    struct cs_type_cache types;
    uint32_t reading, first_unread; /* nodes */
    unsigned work;
    bool reads_native, is_over, is_partial;
};

/* The sum is one of cs_sum_sites(). */
void cs_search_seek(struct cs_search *search, const struct cs_sum *site);

/* A module is never entered by another path once it is a root. */
void cs_search_add_root(struct cs_search *search, enum cs_step kind, uintptr_t address);

/* Adds a root for each word of a range that leads to something new. */
void cs_search_add_words(struct cs_search *search, enum cs_step kind, uintptr_t start,
                         uintptr_t end);

/* Follows what has been added. Native memory often points to what it does not own, so it is read
 * only once `reads_native` is given; until then only the blocks that objects point to count. */
void cs_search_run(struct cs_search *search, bool reads_native);

/* Whether it is over, or has reached nearly all of each site. */
bool cs_search_is_done(const struct cs_search *search);

void cs_search_free(struct cs_search *search);

CS_INLINE struct cs_path_node *cs_path_node(const struct cs_search *search, uint32_t index) {
    return (struct cs_path_node *)search->nodes.items + index;
}

CS_INLINE bool cs_search_is_wanted(const struct cs_search *search) {
    return !search->session || *search->session == search->own_session;
}
