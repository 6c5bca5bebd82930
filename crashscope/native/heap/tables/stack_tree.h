/* Every stack that we have seen, as a tree with the outermost frames at its root. A stack is known
 * by the node of its innermost frame. Nodes are never moved or freed, so reading needs no lock. */
#pragma once

#include "heap/model/block.h"

enum cs_node_kind {
    CS_NODE_NATIVE, /* the frame is a return address; else it is a cs_location */
    CS_NODE_LIBRARY_LOCATION,
    CS_NODE_ENTRY_LOCATION,
    CS_NODE_USER_LOCATION,
};

struct cs_node {
    uint64_t hash; /* of the whole stack */
    uintptr_t frame;
    cs_stack_id caller;
    uint32_t kind : 2, in_import : 1, unload_count : 29;
    _Atomic uint32_t calls; /* allocations with this stack, less those that tracers still hold */
    _Atomic uint32_t site;  /* for sites.h */
};

enum { CS_NODES_A_CHUNK = 1 << 13, CS_MOST_NODES = CS_WORD == 8 ? 1 << 24 : 1 << 22 };

extern struct cs_node *cs_node_chunks[CS_MOST_NODES / CS_NODES_A_CHUNK];

CS_INLINE struct cs_node *cs_node_of(cs_stack_id stack) {
    return &cs_node_chunks[stack / CS_NODES_A_CHUNK][stack % CS_NODES_A_CHUNK];
}

struct cs_new_frame {
    uint64_t hash; /* scratch */
    uintptr_t value;
    bool is_location;
};

/* Fills in a new node's `kind`, `in_import` and `unload_count`. */
typedef void cs_node_describer(struct cs_node *node, bool is_location);

/* The frames run from the innermost, and go on with the stack `outer` unless that is 0. The first
 * gives 0 for a new stack; the second adds it, and gives 0 if memory is exhausted or the call is
 * nested. */
cs_stack_id cs_stack_find(struct cs_new_frame *frames, size_t count, cs_stack_id outer);
cs_stack_id cs_stack_intern(struct cs_new_frame *frames, size_t count, cs_stack_id outer,
                            cs_node_describer *describe);

/* Maps room for the first stacks, which would otherwise happen as they come. */
void cs_stack_tree_prepare(void);

uint32_t cs_stack_node_count(void);

/* See state/published.h. After the first, a stack may be read once it has been through the second,
 * which gives 0 for one that is damaged. */
void cs_stack_tree_fetch(void);
cs_stack_id cs_stack_fetch(cs_stack_id stack);
