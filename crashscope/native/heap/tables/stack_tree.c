#include "heap/tables/stack_tree.h"

#include "os/lock.h"
#include "os/memory.h"
#include "state/published.h"

struct cs_node *cs_node_chunks[CS_MOST_NODES / CS_NODES_A_CHUNK];

/* Finds nodes by their hash alone, as two stacks all but never share one. An outgrown index stays
 * mapped, for its last readers. */
struct index {
    size_t mask;
    _Atomic uint32_t slots[]; /* a node's ID, and above it a few bits of its hash */
};

static struct index *_Atomic current_index;
static _Atomic uint32_t node_count = 1;
static cs_lock lock;

static uint32_t tag_of(uint64_t hash) { return (uint32_t)(hash >> 32) & -(uint32_t)CS_MOST_NODES; }

static cs_stack_id find(uint64_t hash) {
    const struct index *index = atomic_load_explicit(&current_index, memory_order_acquire);
    for (size_t at = (size_t)hash; index; at++) {
        uint32_t slot = atomic_load_explicit(&index->slots[at & index->mask], memory_order_acquire);
        if (!slot) break;
        cs_stack_id stack = slot ^ tag_of(hash);
        if (stack < CS_MOST_NODES && cs_node_of(stack)->hash == hash) return stack;
    }
    return 0;
}

static void enter(struct index *index, cs_stack_id stack) {
    uint64_t hash = cs_node_of(stack)->hash;
    size_t at = (size_t)hash;
    while (atomic_load_explicit(&index->slots[at & index->mask], memory_order_relaxed)) at++;
    atomic_store_explicit(&index->slots[at & index->mask], stack | tag_of(hash),
                          memory_order_release);
}

static bool make_room(cs_stack_id stack) {
    enum { FIRST_SLOTS = 1 << 10 };
    if (stack == CS_MOST_NODES) return false;
    struct cs_node **chunk = &cs_node_chunks[stack / CS_NODES_A_CHUNK];
    if (!*chunk && !(*chunk = cs_own_map(CS_NODES_A_CHUNK * sizeof **chunk))) return false;
    struct index *index = current_index;
    if (index && stack < index->mask / 4 * 3) return true;
    size_t slots = index ? 4 * (index->mask + 1) : FIRST_SLOTS;
    if (!(index = cs_own_map(sizeof *index + slots * sizeof *index->slots))) return false;
    index->mask = slots - 1;
    for (cs_stack_id each = 1; each < stack; each++) enter(index, each);
    atomic_store_explicit(&current_index, index, memory_order_release);
    return true;
}

static cs_stack_id add(const struct cs_new_frame *frame, cs_stack_id caller,
                       cs_node_describer *describe) {
    cs_stack_id stack = node_count;
    if (!make_room(stack)) return 0;
    struct cs_node *node = cs_node_of(stack);
    node->hash = frame->hash;
    node->frame = frame->value;
    node->caller = caller;
    describe(node, frame->is_location);
    atomic_store_explicit(&node_count, stack + 1, memory_order_release);
    enter(current_index, stack);
    return stack;
}

cs_stack_id cs_stack_find(struct cs_new_frame *frames, size_t count, cs_stack_id outer) {
    uint64_t hash = outer ? cs_node_of(outer)->hash : 0;
    for (size_t i = count; i--;)
        frames[i].hash = hash =
            cs_hash_mix(hash, (uint64_t)frames[i].value * 2 + frames[i].is_location);
    /* If the stack is new, its callers are looked for next, each in a cache line of its own. */
    enum { LIKELY_NEW = 8 };
    const struct index *index = atomic_load_explicit(&current_index, memory_order_acquire);
    for (size_t i = 0; index && i < CS_MIN(count, (size_t)LIKELY_NEW); i++)
        __builtin_prefetch((const void *)&index->slots[frames[i].hash & index->mask]);
    return find(hash);
}

cs_stack_id cs_stack_intern(struct cs_new_frame *frames, size_t count, cs_stack_id outer,
                            cs_node_describer *describe) {
    cs_stack_id stack = cs_stack_find(frames, count, outer);
    if (stack || !cs_lock_take(&lock)) return stack;
    size_t unknown = 0;
    while (unknown < count && !(stack = find(frames[unknown].hash))) unknown++;
    if (!stack) stack = outer;
    for (; unknown; unknown--)
        if (!(stack = add(&frames[unknown - 1], stack, describe))) break;
    cs_lock_release(&lock);
    return stack;
}

void cs_stack_tree_prepare(void) {
    if (!cs_lock_take(&lock)) return;
    make_room(node_count);
    cs_lock_release(&lock);
}

uint32_t cs_stack_node_count(void) { return node_count; }

CS_PUBLISH(node_chunks, cs_node_chunks);

/* The addresses that the chunks have in the target, until they are needed. */
static uintptr_t their_chunks[CS_OUTSIDE ? CS_COUNT(cs_node_chunks) : 1];

void cs_stack_tree_fetch(void) {
    CS_FETCH(node_chunks, their_chunks);
    memset((void *)cs_node_chunks, 0, sizeof cs_node_chunks);
}

cs_stack_id cs_stack_fetch(cs_stack_id stack) {
    enum { SIZE = CS_NODES_A_CHUNK * sizeof(struct cs_node) };
    /* A caller is always older than its callee, so this ends. */
    for (cs_stack_id at = stack, callee = CS_MOST_NODES; at; at = cs_node_of(callee = at)->caller) {
        if (at >= callee) return 0;
        struct cs_node **chunk = &cs_node_chunks[at / CS_NODES_A_CHUNK];
        if (!*chunk) *chunk = CS_FETCH_BLOCK(their_chunks[at / CS_NODES_A_CHUNK], SIZE, SIZE);
        if (!*chunk || !cs_node_of(at)->hash) return 0;
    }
    return stack;
}
