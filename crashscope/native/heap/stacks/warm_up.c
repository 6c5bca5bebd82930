#include "heap/stacks/warm_up.h"

#include "heap/model/features.h"
#include "heap/stacks/sites.h"
#include "os/memory.h"

/* Both tables are indexed by a hash, and ignore collisions. The largest programs reach some 100,000
 * sites from a few thousand lines, and a collision only moves the end of a warm-up a little. */
enum { SITE_BITS = 1 << 20, LINES = 1 << 13 };

struct tables {
    _Atomic uint32_t seen_sites[SITE_BITS / 32];
    _Atomic uint32_t last_checkpoints[LINES];
};

static void *_Atomic tables_memory;

/* The line that leads to a stack is the innermost in the user's Python code, or else in the entry
 * package, or else the outermost in any. With no Python it is that of main() or of the thread's
 * first function, which the C library's own frames put about fourth from the root. */
static size_t line_of(cs_stack_id stack) {
    enum { FROM_ROOT = 4 };
    uintptr_t last_frames[FROM_ROOT] = {0}, python = 0;
    size_t depth = 0;
    bool in_entry = false;
    for (const struct cs_node *node; stack; stack = node->caller) {
        node = cs_node_of(stack);
        last_frames[depth++ % FROM_ROOT] = node->frame;
        if (node->kind == CS_NODE_USER_LOCATION || (node->kind != CS_NODE_NATIVE && !in_entry))
            python = node->frame;
        in_entry |= node->kind == CS_NODE_ENTRY_LOCATION;
        if (node->kind == CS_NODE_USER_LOCATION) break;
    }
    return (size_t)(cs_hash_mix(0, python ? python : last_frames[depth % FROM_ROOT]) % LINES);
}

void cs_warm_up_note(cs_stack_id stack) {
    if (!cs_heap_has(CS_TRACKS) || cs_node_of(stack)->in_import) return;
    struct tables *tables = cs_own_table(&tables_memory, sizeof *tables);
    if (!tables) return;
    uint32_t site = cs_site_of(stack) % SITE_BITS, bit = 1U << site % 32;
    if (!(atomic_fetch_or(&tables->seen_sites[site / 32], bit) & bit))
        tables->last_checkpoints[line_of(stack)] = ++cs_heap.checkpoints;
}

uint32_t cs_warm_up_end(cs_stack_id stack) {
    const struct tables *tables = tables_memory;
    if (!tables || cs_node_of(stack)->in_import) return UINT32_MAX;
    return tables->last_checkpoints[line_of(stack)];
}
