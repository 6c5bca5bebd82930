#include "heap/holders/search.h"

#include "heap/model/devices.h"
#include "heap/model/python_objects.h"
#include "heap/stacks/sites.h"
#include "os/os.h"
#include "os/pages.h"

void cs_search_seek(struct cs_search *search, const struct cs_sum *site) {
    if (cs_totals_find(&search->sought_places, site->key)) return;
    struct cs_sought_site *sought = cs_array_add(&search->sought, sizeof *sought);
    if (!sought) return;
    *sought = (struct cs_sought_site){.site = (uint32_t)site->key,
                                      .stack = site->note,
                                      .bytes = site->bytes,
                                      .stride = site->bytes / CS_SAMPLES_A_SITE + 1};
    struct cs_sum *place = cs_totals_add(&search->sought_places, site->key, 0, 0);
    if (place) place->note = (uint32_t)search->sought.count - 1;
}

static bool goes_on(struct cs_search *search) {
    enum { WORK_BETWEEN_LOOKS = 1 << 13 };
    if (++search->work % WORK_BETWEEN_LOOKS == 0 &&
        (cs_os_monotonic_ms() > search->deadline_ms ||
         cs_os_cpu_time_us() > search->deadline_cpu_us || !cs_search_is_wanted(search)))
        search->is_over = search->is_partial = true;
    return !search->is_over;
}

static bool add_node(struct cs_search *search, struct cs_path_node node) {
    struct cs_path_node *added = cs_array_add(&search->nodes, sizeof node);
    if (added)
        *added = node;
    else
        search->is_over = search->is_partial = true;
    return added;
}

/* Counts a block as reached. Returns its site if it is to be a sample, with the weight set. */
static struct cs_sought_site *count_block(struct cs_search *search, const struct cs_block *block) {
    if (!block->allocated || block->checkpoint < search->checkpoint) return NULL;
    const struct cs_sum *place =
        cs_totals_find(&search->sought_places, cs_site_of(block->allocated));
    if (!place) return NULL;
    struct cs_sought_site *site = (struct cs_sought_site *)search->sought.items + place->note;
    uint64_t before = site->reached + site->stride / 2;
    uint64_t weight = (before + block->size) / site->stride - before / site->stride;
    site->reached += block->size;
    if (!weight || site->sample_count == CS_SAMPLES_A_SITE) return NULL;
    site->samples[site->sample_count].weight = (uint32_t)CS_MIN(weight, CS_SAMPLES_A_SITE);
    return site;
}

/* Adds something new that the node being read leads to. What needs no reading gets a node only as a
 * sample. When nodes run short, the last are kept for the steps that have names. */
static void reach(struct cs_search *search, struct cs_path_node node,
                  const struct cs_block *block) {
    struct cs_sought_site *site = block ? count_block(search, block) : NULL;
    size_t most = search->most_nodes - (node.step > CS_STEP_CLOSURE ? search->most_nodes / 4 : 0);
    if (!node.is_read && search->nodes.count >= most) node.is_read = search->is_partial = true;
    if (node.is_read && !site) return;
    const struct cs_path_node *parent = cs_path_node(search, search->reading);
    /* The far links of a long chain all hang from one node. */
    bool is_too_deep = parent->depth == CS_DEEPEST_PATH - 1;
    node.parent = is_too_deep ? parent->parent : search->reading;
    node.depth = (parent->depth + (is_too_deep ? 0U : 1U)) & 63U;
    if (is_too_deep) node.step = CS_STEP_ITEM;
    if (add_node(search, node) && site)
        site->samples[site->sample_count++].node = (uint32_t)search->nodes.count - 1;
}

static void note_code(struct cs_search *search, uintptr_t code) {
    uintptr_t *added = code ? cs_array_add(&search->code, sizeof code) : NULL;
    if (added) *added = code;
}

static void reach_object(struct cs_search *search, enum cs_step step, uintptr_t object) {
    const struct cs_type_facts *facts = cs_type_facts_of(&search->types, object);
    if (!facts || !cs_block_map_visit(&search->blocks, object)) return;
    if (facts->shape == CS_SHAPE_FUNCTION) note_code(search, cs_function_code(object));
    bool is_leaf =
        facts->shape == CS_SHAPE_LEAF || (facts->shape == CS_SHAPE_INT && !cs_block_in_int(object));
    struct cs_block block;
    bool is_tracked = cs_live_block_at(object - facts->header, &block) ||
                      cs_live_block_around(&search->blocks, object, &block);
    reach(search,
          (struct cs_path_node){.address = object,
                                .step = step & 15U,
                                .is_object = true,
                                .is_read = is_leaf || step == CS_STEP_STORAGE},
          is_tracked ? &block : NULL);
}

/* A std::vector is three pointers: to its block, to the end of its items and to the end of the
 * block. What lies after the items is stale. Returns the bytes that are in use. */
static size_t used_size(uintptr_t source, const struct cs_block *block) {
    if (!source || cs_peek(source) != block->start ||
        cs_peek(source + 2 * CS_WORD) != block->start + block->size)
        return block->size;
    return CS_MIN(cs_peek(source + CS_WORD) - block->start, block->size);
}

/* Follows a word that may be a pointer, which is at `source` unless that is 0. Returns whether it
 * leads to a block. Small numbers are common, so a low address must be a block's very start. An
 * object must be pointed to exactly, which leaves out the collector's links. */
static bool follow(struct cs_search *search, enum cs_step step, uintptr_t source, uintptr_t word) {
    enum { MOST_USED_WORDS = (1 << 20) - 1 };
    struct cs_block block;
    if (!cs_live_block_around(&search->blocks, word, &block)) return false;
    uintptr_t object = cs_object_in_block(&block);
    if (object) {
        if (word == object) reach_object(search, step, object);
        return word == object;
    }
    if (word != block.start && (uint64_t)word >> 32 == 0 && step != CS_STEP_STORAGE) return false;
    if (!cs_block_map_visit(&search->blocks, block.start)) return true;
    size_t words = used_size(source, &block) / CS_WORD;
    reach(search,
          (struct cs_path_node){.address = block.start,
                                .step = step & 15U,
                                .is_read = !words || step == CS_STEP_STORAGE,
                                .used_words = (words > MOST_USED_WORDS ? 0 : words) & 0xfffffU},
          &block);
    return true;
}

static bool follow_reference(const struct cs_reference *reference, void *state) {
    struct cs_search *search = state;
    uintptr_t target = reference->target;
    if (reference->is_guess && follow(search, reference->step, 0, target)) return goes_on(search);
    /* A guess may also be an object that is older than tracking, and so in no known block. */
    if (!reference->is_guess || (reference->step != CS_STEP_STORAGE && target % CS_WORD == 0 &&
                                 !cs_python_contains(target) && !cs_is_in_device(target)))
        reach_object(search, reference->step, target);
    return goes_on(search);
}

/* Most large blocks are plain data. So after a long run of words that lead nowhere only the end is
 * read, where a structure with a buffer in it has its other fields. Zeros may be the empty part of
 * a table, and count for little. */
static void read_block(struct cs_search *search, const struct cs_block *block, size_t used_words) {
    enum { WORDS_TRIED = 256, ZEROS_A_WORD = 32 };
    uintptr_t end = block->start + (used_words ? used_words * CS_WORD : block->size);
    uintptr_t tail = end - CS_MIN(end - block->start, WORDS_TRIED * CS_WORD) / CS_WORD * CS_WORD;
    size_t misses = 0;
    for (uintptr_t at = block->start; at + CS_WORD <= end && goes_on(search); at += CS_WORD) {
        uintptr_t word = cs_peek(at);
        if (cs_may_be_pointer(word) && follow(search, CS_STEP_ITEM, at, word))
            misses = 0;
        else if ((misses += word ? ZEROS_A_WORD : 1) > (size_t)WORDS_TRIED * ZEROS_A_WORD)
            at = CS_MAX(at, (tail & -CS_WORD) - CS_WORD);
    }
}

/* From 3.11 a frame object is only a handle, and the frame itself may have been seen. */
static bool is_new_frame(struct cs_search *search, uintptr_t object) {
    uintptr_t frame = cs_frame_in(object, CS_SHAPE_FRAME);
    return frame == object || cs_block_map_visit(&search->blocks, frame);
}

/* False if it has to wait until native memory is read. */
static bool read_node(struct cs_search *search, struct cs_path_node node) {
    struct cs_block block;
    if (node.step == CS_ROOT_FRAME) {
        cs_each_local(node.address, follow_reference, search);
    } else if (node.is_object) {
        const struct cs_type_facts *facts = cs_type_facts_of(&search->types, node.address);
        if (facts && (facts->shape != CS_SHAPE_FRAME || is_new_frame(search, node.address)))
            cs_each_reference(node.address, facts->shape, follow_reference, search);
    } else if (cs_live_block_at(node.address, &block)) {
        if (block.family != CS_FAMILY_PYTHON && !search->reads_native) return false;
        read_block(search, &block, node.used_words);
    }
    return true;
}

void cs_search_run(struct cs_search *search, bool reads_native) {
    if (reads_native && !search->reads_native) search->first_unread = 0;
    search->reads_native = reads_native;
    for (; search->first_unread < search->nodes.count && goes_on(search); search->first_unread++) {
        search->reading = search->first_unread;
        struct cs_path_node node = *cs_path_node(search, search->reading);
        if (!node.is_read && read_node(search, node))
            cs_path_node(search, search->reading)->is_read = true;
    }
}

static struct cs_path_node root(const struct cs_search *search, enum cs_step kind,
                                uintptr_t address) {
    return (struct cs_path_node){.address = address,
                                 .parent = (uint32_t)search->nodes.count,
                                 .step = kind & 15U,
                                 .is_object = kind == CS_ROOT_MODULE,
                                 .is_read = kind > CS_ROOT_FRAME};
}

void cs_search_add_root(struct cs_search *search, enum cs_step kind, uintptr_t address) {
    if (kind == CS_ROOT_FRAME) {
        note_code(search, cs_python_frame_code(address));
    } else {
        if (!cs_block_map_visit(&search->blocks, address)) return;
        cs_block_map_visit(&search->blocks, cs_python_dict_of(address));
    }
    add_node(search, root(search, kind, address));
}

void cs_search_add_words(struct cs_search *search, enum cs_step kind, uintptr_t start,
                         uintptr_t end) {
    for (uintptr_t at = (start + CS_WORD - 1) & -CS_WORD; at + CS_WORD <= end && goes_on(search);
         at += CS_WORD) {
        uintptr_t word = cs_peek(at);
        if (!cs_may_be_pointer(word)) continue;
        search->reading = (uint32_t)search->nodes.count;
        if (!add_node(search, root(search, kind, at))) return;
        follow(search, CS_STEP_ITEM, at, word);
        if (search->nodes.count == search->reading + 1) search->nodes.count--;
    }
}

bool cs_search_is_done(const struct cs_search *search) {
    enum { LITTLE = 32 << 10 }; /* such as the C library's buffers, to which no root leads */
    const struct cs_sought_site *sought = search->sought.items;
    for (size_t i = 0; i < search->sought.count && !search->is_over; i++)
        if (sought[i].reached + CS_MAX(sought[i].bytes / 8, (uint64_t)LITTLE) < sought[i].bytes)
            return false;
    return true;
}

void cs_search_free(struct cs_search *search) {
    cs_array_free(&search->nodes);
    cs_array_free(&search->sought);
    cs_array_free(&search->code);
    cs_totals_free(&search->sought_places);
    cs_block_map_free(&search->blocks);
}
