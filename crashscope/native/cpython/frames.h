/* Walking a thread's Python frames. Use it only when cs_python.frames_known. */
#pragma once

#include "cpython/interpreter.h"

struct cs_python_frame {
    uintptr_t address, code;
    uintptr_t position; /* the instruction: its index in 3.10, later its address */
};

/* Each call of the interpreter loop runs one or more Python frames, and keeps a structure of its
 * own on the native stack. The address of that structure is the anchor of those frames. The native
 * frame that holds the anchor is the one that runs them, so the two stacks can be merged with no
 * need for symbols. */
struct cs_python_walk {
    struct cs_python_frame frame;
    uintptr_t state, anchor;
    uintptr_t next;
    uintptr_t landmark; /* a frame that was passed: to meet it again shows a circle */
    size_t steps;
    bool leaves_call; /* the next frame belongs to an outer call of the loop */
};

/* The state may be 0, and the walk then has no frames. */
struct cs_python_walk cs_python_walk_from(uintptr_t thread_state);

/* Moves outwards, the first time to the innermost frame; false after the outermost. Check each
 * frame with cs_python_frame_is_real(). */
bool cs_python_walk_step(struct cs_python_walk *walk);

/* False for a frame that a traceback would leave out: one that the interpreter adds for its own
 * purposes, one that has not begun to run, or one that is damaged. */
bool cs_python_frame_is_real(const struct cs_python_frame *frame);

/* In code units from the start of the function. */
intptr_t cs_python_frame_instruction(const struct cs_python_frame *frame);

/* 0 if unknown. */
uint32_t cs_python_frame_line(const struct cs_python_frame *frame);

/* From 3.12 each call of the interpreter loop starts with an entry frame, which runs no code. */
CS_INLINE bool cs_python_is_entry_frame(uintptr_t address) {
    const struct cs_python_layout *layout = &cs_python.layout;
    return layout->owner_entry && cs_peek8(address + layout->frame_owner) >= layout->owner_entry;
}

CS_INLINE struct cs_python_frame cs_python_frame_at(uintptr_t address) {
    const struct cs_python_layout *layout = &cs_python.layout;
    uintptr_t position = address + layout->frame_position;
    return (struct cs_python_frame){address, cs_python_frame_code(address),
                                    layout->code_bytecode ? cs_peek(position)
                                                          : cs_peek32(position)};
}
