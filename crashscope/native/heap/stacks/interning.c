#include "heap/stacks/interning.h"

#include "heap/model/features.h"
#include "heap/stacks/locations.h"
#include "heap/stacks/sites.h"
#include "heap/tables/samples.h"
#include "os/pages.h"
#include "target/unloaded.h"

static void describe_node(struct cs_node *node, bool is_location) {
    enum cs_location_owner owner =
        is_location ? cs_location_owner((cs_location)node->frame) : CS_OWNER_LIBRARY;
    node->kind = owner == CS_OWNER_USER    ? CS_NODE_USER_LOCATION
                 : owner == CS_OWNER_ENTRY ? CS_NODE_ENTRY_LOCATION
                 : is_location             ? CS_NODE_LIBRARY_LOCATION
                                           : CS_NODE_NATIVE;
    /* The user's own module may do all its work while it is imported. */
    node->in_import = owner == CS_OWNER_IMPORTER || (owner != CS_OWNER_USER && node->caller &&
                                                     cs_node_of(node->caller)->in_import);
    node->unload_count = CS_RELAXED_LOAD(&cs_unload_count) & 0x1fffffff;
}

/* How many times over the tree has used its allowance: 8 MB, or a sixteenth of the resident memory
 * if that is more. Sampling alone gets a sixteenth of that, and goes by its own estimate of the
 * heap, since the default level may not open a file here. */
static uint32_t allowances_used(void) {
    enum { LEAST_BYTES = 8 << 20, SHARE = 16, SAMPLING_SHARE = 16 };
    static _Atomic uint32_t measured_chunk;
    static _Atomic uint64_t most_bytes;
    bool tracks = cs_heap_has(CS_TRACKS);
    uint32_t nodes = cs_stack_node_count(), chunk = nodes / CS_NODES_A_CHUNK;
    if (CS_RELAXED_LOAD(&measured_chunk) != chunk &&
        atomic_exchange(&measured_chunk, chunk) != chunk) {
        uint64_t bytes = tracks ? cs_os_resident().bytes : cs_samples_bytes();
        most_bytes = CS_MAX(most_bytes, bytes);
    }
    uint64_t allowance = CS_MAX(most_bytes / SHARE, (uint64_t)LEAST_BYTES) / sizeof(struct cs_node);
    allowance = CS_MIN(allowance, (uint64_t)CS_MOST_NODES / 8) / (tracks ? 1 : SAMPLING_SHARE);
    return nodes / (uint32_t)allowance;
}

/* Nodes are never freed, and a recursion over varied data takes a new path for nearly every block.
 * So once the allowance is used, only the first few stacks of a site are kept whole, and its later
 * ones are cut down to the site. One whole stack would not do, since a line's first call often
 * takes an unusual path. If sites themselves keep coming, each further allowance halves their
 * native frames, which bounds the tree by the size of the program's code. */
cs_stack_id cs_stack_of_frames(struct cs_new_frame *frames, size_t count) {
    enum { MOST_HALVINGS = 3, WHOLE_STACKS = 3 };
    static _Atomic uint8_t whole_stacks_left[1 << 10]; /* by site; some share one */
    uint32_t used = allowances_used();
    if (!used) return cs_stack_intern(frames, count, 0, describe_node);
    cs_stack_id stack = cs_stack_find(frames, count, 0);
    if (stack) return stack;
    struct cs_new_frame site[CS_SITE_FRAMES];
    size_t native_frames = CS_SITE_NATIVE_FRAMES >> CS_MIN(used - 1, (uint32_t)MOST_HALVINGS);
    size_t site_count = cs_site_extract(frames, count, native_frames, site);
    bool is_new = !(stack = cs_stack_find(site, site_count, 0));
    if (is_new) stack = cs_stack_intern(site, site_count, 0, describe_node);
    _Atomic uint8_t *slot = &whole_stacks_left[stack % CS_COUNT(whole_stacks_left)];
    uint8_t left = is_new ? WHOLE_STACKS : CS_RELAXED_LOAD(slot);
    if (!left || used > MOST_HALVINGS) return stack;
    CS_RELAXED_STORE(slot, (uint8_t)(left - 1));
    return cs_stack_intern(frames, count, 0, describe_node);
}

cs_stack_id cs_stack_on_top_of(cs_stack_id outer, struct cs_new_frame *frames, size_t count) {
    if (!allowances_used()) return cs_stack_intern(frames, count, outer, describe_node);
    cs_stack_id stack = cs_stack_find(frames, count, outer);
    return stack ? stack : cs_stack_intern(frames, 1, outer, describe_node);
}
