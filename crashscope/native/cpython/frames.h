/* Walking a thread's Python frames. Use it only when cs_python.frames_known. */
#pragma once

#include "cpython/interpreter.h"

struct cs_python_frame {
    uintptr_t address, code;
    uintptr_t position; /* the instruction: its index in 3.10, later its address */
};

/* Each call of the interpreter loop keeps a marker on the native stack. Its address, the anchor,
 * places the Python frames that the call runs among the native frames, with no need for symbols. */
struct cs_python_walk {
    struct cs_python_frame frame;
    uintptr_t state, anchor;
    uintptr_t next;
    size_t steps;
    bool leaves_call; /* the next frame belongs to an outer call of the loop */
};

struct cs_python_walk cs_python_walk_from(uintptr_t thread_state);

/* Moves outwards, first to the innermost frame. Check it with cs_python_frame_is_real(). */
bool cs_python_walk_step(struct cs_python_walk *walk);

/* False for the interpreter's own shims, frames that have not begun, and damage. */
bool cs_python_frame_is_real(const struct cs_python_frame *frame);

/* In code units from the start of the function. */
intptr_t cs_python_frame_instruction(const struct cs_python_frame *frame);

/* 0 if unknown. */
uint32_t cs_python_frame_line(const struct cs_python_frame *frame);

CS_INLINE bool cs_python_is_entry_frame(uintptr_t address) {
    const struct cs_python_layout *layout = &cs_python.layout;
    return layout->owner_entry && cs_peek8(address + layout->frame_owner) >= layout->owner_entry;
}

CS_INLINE struct cs_python_frame cs_python_frame_at(uintptr_t address) {
    const struct cs_python_layout *layout = &cs_python.layout;
    uintptr_t position = address + layout->frame_position;
    /* From 3.14 the low bits of a frame's references are flags. */
    return (struct cs_python_frame){address, cs_peek(address + layout->frame_code) & ~(uintptr_t)3,
                                    layout->code_bytecode ? cs_peek(position)
                                                          : cs_peek32(position)};
}
