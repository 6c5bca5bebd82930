#include "heap/leaks/python_garbage.h"

#include "cpython/objects.h"
#include "heap/leaks/marking.h"
#include "heap/model/python_objects.h"
#include "heap/stacks/sites.h"

enum {
    LINKS = 2 * CS_WORD,
    /* Many an extension keeps a reference or two for good, and that is no bug. */
    FEWEST_LEAKED = 8,
    MOST_UNREACHED = 1 << 23,
};

static const uintptr_t FLAGS = 3; /* in the low bits of a link, or of a frame's reference */

/* The object of a block, if it may be in one of the collector's lists; else 0. */
static uintptr_t container_in(const struct cs_block *block) {
    uintptr_t object = cs_object_in_block(block);
    bool is_linked =
        object && cs_type_flags(cs_python_type(object)) & CS_COLLECTED && cs_peek(object - LINKS);
    return is_linked ? object : 0;
}

struct unreached {
    struct cs_array blocks;      /* of struct cs_position */
    struct cs_totals containers; /* by object; `blocks` counts the references that were found, and
                                    the note is the site */
};

static bool list_unreached(struct unreached *unreached) {
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&cs_marking.index, &at);) {
        if (cs_mark_at(at) != CS_UNMARKED) continue;
        struct cs_position *added = unreached->blocks.count < MOST_UNREACHED
                                        ? cs_array_add(&unreached->blocks, sizeof at)
                                        : NULL;
        if (!added) return false;
        *added = at;
        struct cs_block block = cs_block_at(at);
        uintptr_t object = container_in(&block);
        struct cs_sum *sum = object ? cs_totals_add(&unreached->containers, object, 0, 0) : NULL;
        if (sum) sum->note = cs_site_of(block.allocated);
    }
    return !unreached->containers.incomplete;
}

/* A word that only looks like a reference can hide a leak, but cannot make one. */
static void count_references(struct unreached *unreached) {
    for (size_t i = 0; i < unreached->blocks.count; i++) {
        struct cs_block block = cs_block_at(((struct cs_position *)unreached->blocks.items)[i]);
        for (uintptr_t at = block.start; at + CS_WORD <= block.start + block.size; at += CS_WORD) {
            uintptr_t word = cs_peek(at) & ~FLAGS;
            struct cs_sum *container =
                cs_within(word, cs_marking.index.lowest, cs_marking.index.highest)
                    ? cs_totals_find(&unreached->containers, word)
                    : NULL;
            if (container) container->blocks++;
        }
    }
}

/* Its neighbour in the list must point back, which shows that it is truly an object. */
static bool has_leaked(const struct cs_sum *container) {
    enum { IMMORTAL = 1 << 29 }; /* every version's mark is above this */
    uintptr_t object = (uintptr_t)container->key, next = cs_peek(object - LINKS) & ~FLAGS;
    uint32_t references = cs_peek32(object);
    return references > container->blocks && references < IMMORTAL &&
           (cs_peek(next + CS_WORD) & ~FLAGS) == object - LINKS;
}

static void list_leaked(const struct cs_totals *containers, struct cs_array *leaked) {
    struct cs_totals sites = {.incomplete = false};
    const struct cs_totals *earlier = &cs_marking.leaked_in_garbage;
    for (size_t i = 0; i < earlier->sums.count; i++)
        cs_totals_add(&sites, cs_totals_at(earlier, i)->key, 0, cs_totals_at(earlier, i)->blocks);
    for (size_t i = 0; i < containers->sums.count; i++)
        cs_totals_add(&sites, cs_totals_at(containers, i)->note, 0,
                      has_leaked(cs_totals_at(containers, i)));
    for (size_t i = 0; i < containers->sums.count; i++) {
        const struct cs_sum *container = cs_totals_at(containers, i);
        const struct cs_sum *site = cs_totals_find(&sites, container->note);
        if (!site || site->blocks < FEWEST_LEAKED || !has_leaked(container)) continue;
        uintptr_t *added = cs_array_add(leaked, sizeof *added);
        if (added) *added = (uintptr_t)container->key;
    }
    cs_totals_free(&sites);
}

/* What the leaked objects lead to is marked for a moment, and the containers that are left over are
 * the garbage. */
static void tell_apart(struct unreached *unreached, struct cs_totals *lost) {
    struct cs_array list = {.items = NULL};
    count_references(unreached);
    list_leaked(&unreached->containers, &list);
    const uintptr_t *leaked = list.items;
    for (size_t i = 0; i < list.count; i++) cs_mark_from_pointer(leaked[i]);
    struct cs_position *blocks = unreached->blocks.items;
    size_t left_over = 0;
    for (size_t i = 0; i < unreached->blocks.count; i++) {
        if (cs_mark_at(blocks[i]) == CS_UNMARKED)
            blocks[left_over++] = blocks[i];
        else
            cs_set_mark(blocks[i], CS_UNMARKED);
    }
    for (size_t i = 0; i < left_over; i++) {
        struct cs_block block = cs_block_at(blocks[i]);
        cs_mark_from_pointer(container_in(&block));
    }
    for (size_t i = 0; i < list.count; i++) {
        struct cs_position at = cs_index_floor(&cs_marking.index, leaked[i]);
        if (cs_mark_at(at) == CS_REACHED)
            cs_totals_add(&cs_marking.leaked_in_garbage, cs_site_of(cs_block_at(at).allocated), 0,
                          1);
        cs_mark_lost_from(at, lost);
    }
    cs_array_free(&list);
}

void cs_judge_containers(struct cs_totals *lost) {
    struct unreached unreached = {.blocks.items = NULL};
    if (!list_unreached(&unreached)) {
        /* With no room to tell them apart, all containers count as garbage. */
        for (struct cs_position at = {NULL, NULL}; cs_index_next(&cs_marking.index, &at);) {
            struct cs_block block = cs_block_at(at);
            if (cs_mark_at(at) == CS_UNMARKED) cs_mark_from_pointer(container_in(&block));
        }
    } else if (unreached.containers.sums.count) {
        tell_apart(&unreached, lost);
    }
    cs_array_free(&unreached.blocks);
    cs_totals_free(&unreached.containers);
}
