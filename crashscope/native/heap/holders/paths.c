#include "heap/holders/paths.h"

#include "base/sort.h"
#include "target/unloaded.h"

/* A sample with its path, from the root. */
struct chain {
    uint32_t nodes[CS_DEEPEST_PATH], length, weight;
};

static struct chain chain_of(const struct cs_search *search, struct cs_path_sample sample) {
    struct chain chain = {.length = cs_path_node(search, sample.node)->depth + 1U,
                          .weight = sample.weight};
    for (uint32_t node = sample.node, depth = chain.length; depth--;
         node = cs_path_node(search, node)->parent)
        chain.nodes[depth] = node;
    return chain;
}

static bool starts_earlier(const void *a, const void *b) {
    return ((const struct chain *)a)->nodes[1] < ((const struct chain *)b)->nodes[1];
}

/* The longest path that three quarters of the weight pass through. It ends where they part, which
 * is at the container that collects them, and not at any one item. */
static struct chain shared_path(const struct chain *chains, size_t count, uint32_t weight) {
    struct chain best = chains[0];
    best.length = 2;
    for (const struct chain *chain = chains; chain < chains + count; chain++) {
        for (uint32_t depth = best.length; depth < chain->length; depth++) {
            uint32_t passing = 0;
            for (const struct chain *other = chains; other < chains + count; other++)
                if (depth < other->length && other->nodes[depth] == chain->nodes[depth])
                    passing += other->weight;
            if (4 * passing < 3 * weight) break;
            best = *chain;
            best.length = depth + 1;
        }
    }
    return best;
}

/* The last local of a waiting generator or coroutine on a path, from this depth on; or 0. */
static uint32_t waiting_local(struct cs_search *search, const struct chain *chain, size_t from) {
    for (size_t depth = chain->length; depth-- > from;)
        if (cs_waiting_code(search, chain->nodes[depth])) return chain->nodes[depth];
    return 0;
}

/* A thousand tasks that wait in one function are held by the workings of an event loop, and the
 * function tells more than those. Returns the local of one of them, or 0. */
static uint32_t shared_local(struct cs_search *search, const struct chain *chains, size_t count,
                             size_t from) {
    uint32_t local = waiting_local(search, &chains[count / 2], from), alike = 0;
    for (size_t i = 0; local && i < count; i++)
        alike += cs_waiting_code(search, waiting_local(search, &chains[i], from)) ==
                 cs_waiting_code(search, local);
    return 4 * (size_t)alike >= 3 * count ? local : 0;
}

static uintptr_t type_at_end(const struct cs_search *search, const struct chain *chain) {
    return cs_python_type(cs_owning_object(search, chain->nodes[chain->length - 1]));
}

/* The object of a sample whose type has the most weight; 0 if there are no objects. */
static uintptr_t typical_object(const struct cs_search *search, const struct chain *chains,
                                size_t count) {
    uintptr_t types[CS_SAMPLES_A_SITE], best = 0;
    uint32_t most = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t weight = 0;
        types[i] = type_at_end(search, &chains[i]);
        for (size_t other = 0; other <= i; other++)
            weight += types[other] == types[i] ? chains[other].weight : 0;
        if (weight <= most) continue;
        most = weight;
        best = cs_owning_object(search, chains[i].nodes[chains[i].length - 1]);
    }
    return best;
}

static bool describe(struct cs_search *search, struct cs_code_names *names,
                     const struct cs_array *native_frames, const struct chain *path, uint32_t local,
                     struct cs_holder *holder) {
    const struct cs_path_node *root = cs_path_node(search, path->nodes[0]);
    holder->root = root->step;
    if (root->step <= CS_ROOT_FRAME) {
        struct cs_text text = cs_text_in(holder->path, sizeof holder->path);
        if (!cs_spell_path(search, names, path->nodes, path->length, &text)) return false;
        if (local) cs_spell_waiting(search, names, local, &text);
        return true;
    }
    holder->word = root->address;
    for (size_t i = 0; i < native_frames->count; i++) {
        const struct cs_native_frame *frame = (struct cs_native_frame *)native_frames->items + i;
        if (cs_within(root->address, frame->sp, frame->cfa)) holder->frame = *frame;
    }
    return true;
}

static void add_holder(struct cs_array *holders, const struct cs_holder *holder) {
    struct cs_holder *added = cs_array_add(holders, sizeof *holder);
    if (added) *added = *holder;
}

/* Samples are grouped by the variable that their path starts with. One native array may be a great
 * many roots, each with little. So the weight of small groups is carried on to the next, which
 * bounds their number and is right on average. */
void cs_add_holders(struct cs_search *search, struct cs_code_names *names,
                    const struct cs_array *native_frames, const struct cs_sought_site *site,
                    struct cs_array *holders) {
    enum { LEAST_WEIGHT = CS_SAMPLES_A_SITE / 16 };
    struct chain chains[CS_SAMPLES_A_SITE];
    size_t count = site->sample_count;
    for (size_t i = 0; i < count; i++) chains[i] = chain_of(search, site->samples[i]);
    cs_sort(chains, count, sizeof *chains, starts_earlier);
    struct cs_holder none = {.site = site->site,
                             .stack = site->stack,
                             .unload_count = cs_unload_count,
                             .site_bytes = site->bytes,
                             .is_partial = search->is_partial};
    size_t count_before = holders->count;
    uint32_t carried = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t weight = 0;
        while (end < count && chains[end].nodes[1] == chains[first].nodes[1])
            weight += chains[end++].weight;
        bool is_native = cs_path_node(search, chains[first].nodes[0])->step > CS_ROOT_FRAME;
        carried = weight + (is_native ? carried : 0);
        if (carried < LEAST_WEIGHT && !search->is_partial) continue;
        struct cs_holder holder = none;
        holder.bytes = CS_MIN(carried * site->stride, site->bytes);
        carried = 0;
        struct chain path = shared_path(chains + first, end - first, weight);
        uint32_t local = shared_local(search, chains + first, end - first, path.length);
        if (!describe(search, names, native_frames, &path, local, &holder)) continue;
        if (cs_python.frames_known)
            cs_spell_type(names, typical_object(search, chains + first, end - first), holder.type,
                          sizeof holder.type);
        add_holder(holders, &holder);
    }
    if (holders->count == count_before) add_holder(holders, &none);
}
