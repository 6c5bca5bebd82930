#include "heap/stacks/tracer.h"

#include "heap/model/system.h"
#include "heap/stacks/interning.h"
#include "heap/stacks/warm_up.h"

struct cs_tracer *cs_tracer_make(uint32_t cached_stacks) {
    struct cs_tracer *tracer =
        cs_own_map(sizeof *tracer + cached_stacks * sizeof(struct cs_cached_stack));
    if (!tracer) return NULL;
    cs_kept_stack_reset(&tracer->native);
    cs_stack_cache_start(&tracer->cache, cached_stacks);
    return tracer;
}

struct cs_tracer *cs_tracer_adopt(struct cs_thread *thread) {
    enum { CACHED_STACKS = CS_WORD == 8 ? 1 << 17 : 1 << 13 };
    struct cs_tracer *tracer = thread->tracer;
    if (!tracer && !(tracer = cs_tracer_make(CACHED_STACKS))) return NULL;
    cs_kept_stack_reset(&tracer->native);
    tracer->import.root = 0;
    tracer->thread_id = thread->id;
    thread->tracer = tracer;
    cs_os_mark_this_stack();
    return tracer;
}

/* The hash is of addresses, and not of names and lines. So it includes each code object's
 * generation, which changes when its address is used for another. Only the low 32 bits of the
 * position count: they are enough, and in Python 3.10 the rest of the word is another field. */
CS_INLINE uint64_t hash_frame(uint64_t hash, uintptr_t code, uint64_t position) {
    return cs_hash_mix_quickly(hash, position << 32 ^ code) +
           CS_RELAXED_LOAD(cs_code_generation(code));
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

/* Fills `merged` with the native and the Python frames, and returns how many. Python frames stand
 * before the native frame that holds their anchor. */
static size_t merge_frames(struct cs_tracer *tracer, uintptr_t state) {
    struct cs_python_walk python = cs_python_walk_from(state);
    bool more_python = cs_python_walk_step(&python);
    size_t count = 0, python_count = 0;
    const struct cs_kept_frame *end = cs_kept_stack_end(&tracer->native);
    for (const struct cs_kept_frame *at = tracer->native.top; at <= end; at++) {
        bool past_native = at == end;
        while (more_python && (past_native || (at + 1 < end && at->sp < at[1].sp &&
                                               cs_within(python.anchor, at->sp, at[1].sp)))) {
            cs_location location = cs_location_keep(cs_location_of(&python.frame));
            if (location) tracer->merged[count++] = (struct cs_new_frame){0, location, true};
            more_python = ++python_count < CS_DEEPEST_STACK && cs_python_walk_step(&python);
        }
        if (!past_native) tracer->merged[count++] = (struct cs_new_frame){0, at->pc, false};
    }
    return python_count < CS_DEEPEST_STACK ? count : CS_KEPT_OF_DEEPER;
}

static cs_stack_id intern_present_stack(struct cs_tracer *tracer, uintptr_t state) {
    if (tracer->import.root)
        return cs_import_stack(&tracer->import, tracer->merged,
                               cs_import_native_frames(&tracer->native, tracer->merged), state);
    cs_stack_id stack = cs_stack_of_frames(tracer->merged, merge_frames(tracer, state));
    /* The sampler's tracer serves all threads, and so cannot follow one's import. */
    if (stack && cs_node_of(stack)->in_import && tracer->thread_id)
        cs_import_begin(&tracer->import, stack, state);
    return stack;
}

/* For a hash that is not in its first slot of the cache. NULL on failure. */
static CS_NOINLINE struct cs_cached_stack *learn(struct cs_tracer *tracer, uint64_t hash,
                                                 uintptr_t state, bool allocates) {
    struct cs_cached_stack *second = cs_stack_cache_slot(&tracer->cache, hash, 1);
    if (second->hash == hash) return second;
    cs_stack_id stack = intern_present_stack(tracer, state);
    if (!stack) return NULL;
    if (allocates) cs_warm_up_note(stack);
    return cs_stack_cache_add(&tracer->cache, hash, stack);
}

/* Returns the hash of the stack as cs_import_stack() makes it, or 0 if the import has ended. */
static CS_NOINLINE uint64_t follow_import(struct cs_tracer *tracer, const struct cs_caller *caller,
                                          uintptr_t state) {
    struct cs_python_walk walk = cs_python_walk_from(state);
    if (!cs_python_walk_step(&walk)) tracer->import.root = 0;
    if (!tracer->import.root || !cs_import_goes_on(&tracer->import, walk)) return 0;
    cs_kept_stack_update(&tracer->native, caller, walk.anchor);
    uint64_t hash = cs_hash_mix(cs_node_of(tracer->import.root)->hash, 0);
    size_t count = cs_import_native_frames(&tracer->native, tracer->merged);
    for (size_t i = 0; i < count; i++) hash = cs_hash_mix_quickly(hash, tracer->merged[i].value);
    return count ? hash_frame(hash, walk.frame.code, walk.frame.position) : hash;
}

cs_stack_id cs_tracer_walk(struct cs_tracer *tracer, const struct cs_caller *caller,
                           uint32_t calls) {
    uintptr_t state = cs_locations_ready ? cs_python.this_thread_state() : 0;
    uint64_t hash = CS_UNLIKELY(tracer->import.root) ? follow_import(tracer, caller, state) : 0;
    if (CS_LIKELY(!hash))
        hash = cs_kept_stack_update(&tracer->native, caller, UINTPTR_MAX) +
               (state ? hash_python(state) : 0);
    struct cs_cached_stack *cached = cs_stack_cache_slot(&tracer->cache, hash, 0);
    if (CS_UNLIKELY(cached->hash != hash) && !(cached = learn(tracer, hash, state, calls)))
        return 0;
    cs_cached_stack_count(cached, calls);
    return CS_RELAXED_LOAD(&cached->stack);
}

cs_stack_id cs_stack_of_call(const struct cs_caller *caller) {
    return cs_trace_call(caller, 1).stack;
}

void cs_sum_recent_calls(struct cs_totals *totals) {
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next) {
        struct cs_tracer *tracer = thread->tracer;
        if (tracer) cs_stack_cache_sum_calls(&tracer->cache, totals);
    }
}
