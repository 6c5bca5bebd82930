#include "heap/stacks/tracer.h"

#include "heap/model/system.h"
#include "heap/stacks/locations.h"
#include "heap/stacks/sites.h"
#include "heap/stacks/warm_up.h"
#include "heap/tables/samples.h"
#include "target/unloaded.h"
#include "unwind/rules.h"

#define RELAXED_LOAD(object) atomic_load_explicit(object, memory_order_relaxed)
#define RELAXED_STORE(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* How many frames are kept of a stack that is too deep to keep whole. Without its root it shares no
 * nodes with other stacks, so each frame that is kept costs memory. */
enum { KEPT_OF_DEEPER = 64 };

enum { FIRST_KNOWN_STACKS = 256 };

struct cs_tracer *cs_tracer_make(uint32_t known_capacity) {
    static const uintptr_t zero = 0;
    struct cs_tracer *tracer = cs_own_map(sizeof *tracer + known_capacity * sizeof *tracer->known);
    if (!tracer) return NULL;
    for (size_t i = 0; i < CS_TRACER_PADDING; i++) cs_tracer_end(tracer)[i].slot = (uintptr_t)&zero;
    cs_tracer_end(tracer)->sp = UINTPTR_MAX;
    tracer->top = cs_tracer_end(tracer);
    tracer->known_capacity = known_capacity;
    tracer->known_mask = FIRST_KNOWN_STACKS - 1;
    return tracer;
}

struct cs_tracer *cs_tracer_adopt(struct cs_thread *thread) {
    struct cs_tracer *tracer = thread->tracer;
    if (!tracer && !(tracer = cs_tracer_make(CS_KNOWN_STACKS))) return NULL;
    tracer->top = cs_tracer_end(tracer);
    tracer->import.root = 0;
    tracer->thread_id = thread->id;
    thread->tracer = tracer;
    cs_os_mark_this_stack();
    return tracer;
}

/* Like cs_hash_mix(), in half the instructions. Only the low half of the result is well mixed. */
CS_INLINE uint64_t add_to_hash(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash << 32 | hash >> 32;
}

/* Compares the kept stack, from `at` outwards, with the real one. Returns the first group of frames
 * in which they differ, or a place at or past the end if they agree. */
CS_INLINE const struct cs_kept_frame *first_change(const struct cs_kept_frame *at,
                                                   const struct cs_kept_frame *end) {
    for (; at < end; at += CS_TRACER_PADDING) {
#pragma GCC unroll 8
        for (size_t i = 0; i < CS_TRACER_PADDING; i++) {
            uintptr_t slot = at[i].slot;
            if (CS_UNLIKELY(cs_arch_return_address(cs_peek_or(slot, slot)) != at[i].pc))
                return at + i;
        }
    }
    return end;
}

/* Brings the kept stack up to date, and returns its hash. It leaves out the frames whose stack
 * pointer is above `limit`. */
CS_INLINE uint64_t follow_native(struct cs_tracer *tracer, const struct cs_caller *caller,
                                 uintptr_t limit) {
    struct cs_caller frame = *caller;
    struct cs_kept_frame *end = cs_tracer_end(tracer), *fresh = tracer->fresh;
    if (CS_UNLIKELY(limit != tracer->limit)) {
        tracer->limit = limit;
        tracer->top = end;
    }
    struct cs_kept_frame *kept = tracer->top;
    const struct cs_kept_frame *changed = kept;
    uintptr_t slot = cs_rule_ra_address((union cs_rule){.bits = 0}, frame.sp);
    for (;;) {
        while (kept->sp < frame.sp) kept++;
        if (kept->sp == frame.sp && kept->pc == frame.pc && kept >= changed &&
            (changed = first_change(kept + 1, end)) >= end &&
            CS_LIKELY(fresh - tracer->fresh <= kept - tracer->kept))
            break;
        fresh->pc = frame.pc;
        fresh->slot = slot;
        fresh->sp = frame.sp;
        if (CS_UNLIKELY(++fresh == tracer->fresh + CS_DEEPEST_STACK)) {
            fresh = tracer->fresh + KEPT_OF_DEEPER;
            fresh[-1].slot = (uintptr_t)&tracer->top; /* never to be joined */
        } else if (CS_LIKELY(cs_step_to_slot(&frame, &slot) && frame.sp <= limit)) {
            continue;
        }
        kept = end;
        break;
    }
    uint64_t hash = kept->hash;
    while (fresh != tracer->fresh) {
        fresh--;
        hash = add_to_hash(hash, fresh->pc);
        *--kept = (struct cs_kept_frame){fresh->pc, fresh->slot, fresh->sp, hash};
    }
    tracer->top = kept;
    return hash;
}

/* The hash is of addresses, and not of names and lines. So it includes each code object's
 * generation, which changes when its address is used for another. Half of a position tells those
 * of one code object apart, and in Python 3.10 the other half is a different field. */
CS_INLINE uint64_t hash_frame(uint64_t hash, uintptr_t code, uint64_t position) {
    return add_to_hash(hash, position << 32 ^ code) + RELAXED_LOAD(cs_code_generation(code));
}

CS_INLINE uint64_t hash_python(uintptr_t state) {
    const struct cs_python_layout *layout = &cs_python.layout;
    uintptr_t code_field = layout->frame_code, position_field = layout->frame_position;
    uintptr_t previous_field = layout->frame_previous, frame = cs_python_top_frame(state);
    uint64_t hash = 0;
    for (size_t left = CS_DEEPEST_STACK; frame && left; left--) {
        hash = hash_frame(hash, cs_peek(frame + code_field), cs_peek(frame + position_field));
        frame = cs_peek(frame + previous_field);
    }
    return hash;
}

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
    node->unload_count = RELAXED_LOAD(&cs_unload_count) & 0x1fffffff;
}

/* Python frames stand before the native frame that holds their anchor. */
static size_t merge_frames(struct cs_tracer *tracer, uintptr_t state) {
    struct cs_python_walk python = cs_python_walk_from(state);
    bool more_python = cs_python_walk_step(&python);
    size_t count = 0, python_count = 0;
    const struct cs_kept_frame *end = cs_tracer_end(tracer);
    for (const struct cs_kept_frame *at = tracer->top; at <= end; at++) {
        bool past_native = at == end;
        while (more_python && (past_native || (at + 1 < end && at->sp < at[1].sp &&
                                               cs_within(python.anchor, at->sp, at[1].sp)))) {
            cs_location location = cs_location_keep(cs_location_of(&python.frame));
            if (location) tracer->merged[count++] = (struct cs_new_frame){0, location, true};
            more_python = ++python_count < CS_DEEPEST_STACK && cs_python_walk_step(&python);
        }
        if (!past_native) tracer->merged[count++] = (struct cs_new_frame){0, at->pc, false};
    }
    return python_count < CS_DEEPEST_STACK ? count : KEPT_OF_DEEPER;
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
    if (RELAXED_LOAD(&measured_chunk) != chunk &&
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
 * ones are cut down to the site. One would not do: a line's first call often takes a path of its
 * own. If sites themselves keep coming, each further allowance halves their native frames, which
 * bounds the tree by the size of the program's code. */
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
    uint8_t left = is_new ? WHOLE_STACKS : RELAXED_LOAD(slot);
    if (!left || used > MOST_HALVINGS) return stack;
    RELAXED_STORE(slot, (uint8_t)(left - 1));
    return cs_stack_intern(frames, count, 0, describe_node);
}

/* Puts in `merged` the native frames that are kept during an import, and returns how many. They are
 * those outside the interpreter, and of its own only the functions that these have called. */
static size_t select_import_frames(struct cs_tracer *tracer) {
    size_t count = 0;
    uintptr_t callee = 0;
    for (const struct cs_kept_frame *at = tracer->top; at < cs_tracer_end(tracer); at++) {
        if (cs_python_contains(at->pc) || cs_is_own_code(at->pc)) {
            callee = at->pc;
            continue;
        }
        if (callee) tracer->merged[count++] = (struct cs_new_frame){0, callee, false};
        tracer->merged[count++] = (struct cs_new_frame){0, at->pc, false};
        callee = 0;
    }
    return count;
}

/* Those frames and the innermost line of Python, directly on top of the import. */
static cs_stack_id intern_in_import(struct cs_tracer *tracer, uintptr_t state) {
    cs_stack_id root = tracer->import.root;
    size_t count = select_import_frames(tracer);
    if (!count) return root;
    struct cs_python_frame frame = cs_python_frame_at(cs_python_top_frame(state));
    cs_location location = cs_location_keep(cs_location_of(&frame));
    if (location) tracer->merged[count++] = (struct cs_new_frame){0, location, true};
    if (!allowances_used()) return cs_stack_intern(tracer->merged, count, root, describe_node);
    cs_stack_id stack = cs_stack_find(tracer->merged, count, root);
    return stack ? stack : cs_stack_intern(tracer->merged, 1, root, describe_node);
}

static cs_stack_id intern_present_stack(struct cs_tracer *tracer, uintptr_t state) {
    if (tracer->import.root) return intern_in_import(tracer, state);
    cs_stack_id stack = cs_stack_of_frames(tracer->merged, merge_frames(tracer, state));
    /* The sampler's tracer serves all threads, and so cannot follow one's import. */
    if (stack && cs_node_of(stack)->in_import && tracer->thread_id)
        cs_import_begin(&tracer->import, stack, state);
    return stack;
}

static void hand_over_calls(struct cs_known_stack *known) {
    uint32_t calls = RELAXED_LOAD(&known->calls);
    if (!calls) return;
    _Atomic uint32_t *total = &cs_node_of(RELAXED_LOAD(&known->stack))->calls;
    if (atomic_fetch_add_explicit(total, calls, memory_order_relaxed) > UINT32_MAX - calls)
        RELAXED_STORE(total, UINT32_MAX);
    RELAXED_STORE(&known->calls, 0);
}

static void set_known(struct cs_known_stack *known, uint64_t hash, cs_stack_id stack) {
    hand_over_calls(known);
    known->hash = hash;
    RELAXED_STORE(&known->stack, stack);
}

static void widen_known(struct cs_tracer *tracer) {
    uint32_t old_mask = tracer->known_mask,
             mask = CS_MIN(old_mask * 4 + 3, tracer->known_capacity - 1);
    for (struct cs_known_stack *known = tracer->known; known <= &tracer->known[old_mask]; known++) {
        size_t added = (size_t)(known->hash & (mask ^ old_mask));
        if (!added) continue;
        set_known(known + added, known->hash, RELAXED_LOAD(&known->stack));
        set_known(known, 0, 0);
    }
    tracer->known_mask = mask;
    tracer->misses = 0;
}

/* Enters the current stack in the thread's cache. A stack may be in either of two slots, so that
 * two busy ones with the same index do not keep evicting each other. */
static CS_NOINLINE struct cs_known_stack *learn(struct cs_tracer *tracer, uint64_t hash,
                                                uintptr_t state, bool allocates) {
    size_t index = (size_t)(hash & RELAXED_LOAD(&tracer->known_mask));
    if (tracer->known[index ^ 1].hash == hash) return &tracer->known[index ^ 1];
    cs_stack_id stack = intern_present_stack(tracer, state);
    if (!stack) return NULL;
    if (allocates) cs_warm_up_note(stack);
    if (++tracer->misses > tracer->known_mask / 4 &&
        tracer->known_mask < tracer->known_capacity - 1) {
        widen_known(tracer);
        index = (size_t)(hash & tracer->known_mask);
    }
    if (tracer->known[index].hash && (!tracer->known[index ^ 1].hash || tracer->misses % 2))
        index ^= 1;
    set_known(&tracer->known[index], hash, stack);
    return &tracer->known[index];
}

/* Returns the hash of the stack as intern_in_import() makes it, or 0 if the import has ended. */
static CS_NOINLINE uint64_t follow_import(struct cs_tracer *tracer, const struct cs_caller *caller,
                                          uintptr_t state) {
    struct cs_python_walk walk = cs_python_walk_from(state);
    if (!cs_python_walk_step(&walk)) tracer->import.root = 0;
    if (!tracer->import.root || !cs_import_goes_on(&tracer->import, walk)) return 0;
    follow_native(tracer, caller, walk.anchor);
    uint64_t hash = cs_hash_mix(cs_node_of(tracer->import.root)->hash, 0);
    size_t count = select_import_frames(tracer);
    for (size_t i = 0; i < count; i++) hash = add_to_hash(hash, tracer->merged[i].value);
    return count ? hash_frame(hash, walk.frame.code, walk.frame.position) : hash;
}

cs_stack_id cs_tracer_walk(struct cs_tracer *tracer, const struct cs_caller *caller,
                           uint32_t calls) {
    uintptr_t state = cs_locations_ready ? cs_python.this_thread_state() : 0;
    uint64_t hash = CS_UNLIKELY(tracer->import.root) ? follow_import(tracer, caller, state) : 0;
    if (CS_LIKELY(!hash))
        hash = follow_native(tracer, caller, UINTPTR_MAX) + (state ? hash_python(state) : 0);
    struct cs_known_stack *known = &tracer->known[hash & RELAXED_LOAD(&tracer->known_mask)];
    if (CS_UNLIKELY(known->hash != hash) && !(known = learn(tracer, hash, state, calls))) return 0;
    calls += RELAXED_LOAD(&known->calls);
    RELAXED_STORE(&known->calls, calls);
    if (CS_UNLIKELY(calls > INT32_MAX)) hand_over_calls(known);
    return RELAXED_LOAD(&known->stack);
}

cs_stack_id cs_stack_of_call(const struct cs_caller *caller) {
    return cs_trace_call(caller, 1).stack;
}

void cs_sum_recent_calls(struct cs_totals *totals) {
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next) {
        struct cs_tracer *tracer = thread->tracer;
        for (size_t i = 0; tracer && i <= tracer->known_mask; i++) {
            uint32_t calls = RELAXED_LOAD(&tracer->known[i].calls);
            if (calls) cs_totals_add(totals, RELAXED_LOAD(&tracer->known[i].stack), 0, calls);
        }
    }
}
