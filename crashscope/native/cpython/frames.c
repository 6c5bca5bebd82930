#include "cpython/frames.h"

#include "cpython/code.h"

/* The limit ends a walk whose chain keeps changing. A code unit is the size of one instruction of
 * bytecode. */
enum { MOST_FRAMES = 1 << 22, CODE_UNIT = 2 };

static const struct cs_python_layout *const layout = &cs_python.layout;

static uintptr_t previous_frame(uintptr_t frame) { return cs_peek(frame + layout->frame_previous); }

/* False at the end of the chain. A chain that is damaged, or whose thread is running, may be a
 * circle in which each step faults and takes microseconds. So every frame is compared with a
 * landmark, which moves up after each doubling of the steps (Brent's method). */
static bool has_next(struct cs_python_walk *walk) {
    if (!walk->next || walk->next == walk->landmark || walk->steps >= MOST_FRAMES) return false;
    if (!(walk->steps & (walk->steps + 1))) walk->landmark = walk->next;
    walk->steps++;
    return true;
}

struct cs_python_walk cs_python_walk_from(uintptr_t thread_state) {
    struct cs_python_walk walk = {.state = thread_state, .leaves_call = layout->owner_entry};
    if (!thread_state) return walk;
    walk.next = cs_python_top_frame(thread_state);
    if (!layout->owner_entry) walk.anchor = cs_peek(thread_state + layout->thread_cframe);
    return walk;
}

/* From 3.12 the anchor is the entry frame, in the chain of frames itself. Before that it is
 * CPython's `cframe`, and those have a chain of their own. */
static uintptr_t next_anchor(const struct cs_python_walk *walk) {
    if (!layout->owner_entry) return cs_peek(walk->anchor + layout->cframe_previous);
    struct cs_python_walk ahead = {.next = walk->next};
    while (has_next(&ahead) && !cs_python_is_entry_frame(ahead.next))
        ahead.next = previous_frame(ahead.next);
    return ahead.next;
}

bool cs_python_walk_step(struct cs_python_walk *walk) {
    for (;;) {
        if (!has_next(walk)) return false;
        if (!cs_python_is_entry_frame(walk->next)) break;
        walk->next = previous_frame(walk->next);
        walk->leaves_call = true;
    }
    if (walk->leaves_call) walk->anchor = next_anchor(walk);
    walk->frame = cs_python_frame_at(walk->next);
    walk->leaves_call = layout->frame_is_entry ? cs_peek8(walk->next + layout->frame_is_entry)
                                               : !layout->owner_entry;
    walk->next = previous_frame(walk->next);
    return true;
}

intptr_t cs_python_frame_instruction(const struct cs_python_frame *frame) {
    if (!layout->code_bytecode) return (int32_t)frame->position;
    uintptr_t bytecode = frame->code + layout->code_bytecode;
    if (layout->free_threaded) { /* each thread may run its own copy */
        uintptr_t copy = cs_peek32(frame->address + layout->frame_copy_index);
        bytecode = cs_peek(cs_peek(frame->code + layout->code_copies) + layout->copies_entries +
                           copy * CS_WORD);
    }
    return (intptr_t)(frame->position - bytecode) / CODE_UNIT;
}

bool cs_python_frame_is_real(const struct cs_python_frame *frame) {
    if (!cs_python_is_code(frame->code)) return false;
    return !layout->code_bytecode ||
           cs_peek8(frame->address + layout->frame_owner) == layout->owner_generator ||
           cs_python_frame_instruction(frame) >=
               (int32_t)cs_peek32(frame->code + layout->code_first_traceable);
}

uint32_t cs_python_frame_line(const struct cs_python_frame *frame) {
    return cs_python_code_line(frame->code, cs_python_frame_instruction(frame));
}
