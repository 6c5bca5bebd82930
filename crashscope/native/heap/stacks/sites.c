#include "heap/stacks/sites.h"

#include "cpython/interpreter.h"
#include "heap/stacks/locations.h"

/* The answers are cached, because each takes a search of the file's path, and a recursion has the
 * same few locations many times over. */
static enum cs_location_owner owner_of(cs_location location) {
    static _Atomic uint64_t known[256]; /* a location, and above it its owner */
    _Atomic uint64_t *slot = &known[cs_hash_mix(0, location) % CS_COUNT(known)];
    uint64_t entry = atomic_load_explicit(slot, memory_order_relaxed);
    if ((cs_location)entry != location) {
        entry = (uint64_t)cs_location_owner(location) << 32 | location;
        atomic_store_explicit(slot, entry, memory_order_relaxed);
    }
    return (enum cs_location_owner)(entry >> 32);
}

size_t cs_site_extract(const struct cs_new_frame *frames, size_t count, size_t native_frames,
                       struct cs_new_frame *site) {
    size_t kept = 0;
    unsigned owners_seen = 0;
    for (const struct cs_new_frame *frame = frames; frame < frames + count; frame++) {
        if (!frame->is_location) {
            if (!owners_seen && kept < native_frames &&
                (!kept || !cs_python_contains(frame->value)))
                site[kept++] = *frame;
            continue;
        }
        enum cs_location_owner owner = owner_of((cs_location)frame->value);
        if (!owners_seen || (owner != CS_OWNER_LIBRARY && !(owners_seen & 1U << owner)))
            site[kept++] = *frame;
        if (owner == CS_OWNER_USER) break;
        owners_seen |= 1U << owner;
    }
    return kept;
}

void cs_site_each_frame(cs_stack_id stack, void (*visit)(const struct cs_node *node, void *state),
                        void *state) {
    cs_stack_id innermost = stack;
    size_t native_frames = 0;
    bool in_python = false, in_entry = false;
    for (const struct cs_node *node; stack; stack = node->caller) {
        node = cs_node_of(stack);
        if (node->kind == CS_NODE_NATIVE) {
            if (in_python || (stack != innermost && cs_python_contains(node->frame))) continue;
            if (native_frames++ < CS_SITE_NATIVE_FRAMES)
                visit(node, state);
            else if (!cs_python.start)
                return;
        } else if (node->kind == CS_NODE_USER_LOCATION || !in_python ||
                   (node->kind == CS_NODE_ENTRY_LOCATION && !in_entry)) {
            visit(node, state);
            if (node->kind == CS_NODE_USER_LOCATION) return;
            in_python = true;
            in_entry |= node->kind == CS_NODE_ENTRY_LOCATION;
        }
    }
}

struct key {
    uintptr_t frames[CS_SITE_FRAMES];
    size_t count;
    uint64_t sum;
};

/* Order and repetition do not count, so the paths through a recursion make few sites. */
static void add_to_key(const struct cs_node *node, void *state) {
    struct key *key = state;
    for (size_t i = 0; i < key->count; i++)
        if (key->frames[i] == node->frame) return;
    key->sum += cs_hash_mix(cs_hash_mix(key->count == 0, node->frame), node->kind);
    key->frames[key->count++] = node->frame;
}

uint32_t cs_site_of(cs_stack_id stack) {
    _Atomic uint32_t *known = &cs_node_of(stack)->site;
    uint32_t site = atomic_load_explicit(known, memory_order_relaxed);
    if (CS_LIKELY(site)) return site;
    struct key key = {.count = 0};
    cs_site_each_frame(stack, add_to_key, &key);
    site = CS_MAX((uint32_t)key.sum, 1U);
    atomic_store_explicit(known, site, memory_order_relaxed);
    return site;
}
