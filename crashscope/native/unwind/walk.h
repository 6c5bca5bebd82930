/* The careful way up a stack, for dumps. unwind/rules.h has the quick way, for hooks.
 *
 * A walk may start at any instruction, and follows every register that the unwind tables describe.
 * For a function that has no table it reads the machine code (derive.h). Failing that, it tries the
 * frame pointer and then a search of the stack (guesses.h). Each frame says how it was found. */
#pragma once

#include "arch.h"

/* How a frame was found. The values are the letters in docs/dump-format.md, which explains them. */
enum cs_found_by {
    CS_BY_CONTEXT = 'i',
    CS_BY_SIGNAL = 'x',
    CS_BY_TABLES = 't',
    CS_BY_CODE = 'c',
    CS_BY_FRAME_POINTER = 'f',
    CS_BY_STACK_POINTER = 's',
    CS_BY_SCAN = 'g',
};

struct cs_walk {
    struct cs_registers registers; /* of the current frame */
    enum cs_found_by found_by;
    size_t depth;
    bool at_root; /* the last step failed because there is no caller */
};

/* The first frame is that of the registers themselves. */
struct cs_walk cs_walk_from(const struct cs_registers *registers, enum cs_found_by found_by);
struct cs_walk cs_walk_from_caller(struct cs_caller caller);

/* Moves to the caller, or returns false. Every walk ends, however damaged the stack is. */
bool cs_walk_step(struct cs_walk *walk);

/* How cs_step() finds the caller of the frame with this return address. */
enum cs_found_by cs_step_method(uintptr_t return_address);

/* The start of the frame's function; 0 if neither the tables nor the exported symbols say. */
uintptr_t cs_walk_function(const struct cs_walk *walk);

CS_INLINE uintptr_t cs_walk_sp(const struct cs_walk *walk) {
    return walk->registers.value[CS_REGISTER_SP];
}

/* Whether the frame's pc is the very instruction that it was at, rather than a return address. */
CS_INLINE bool cs_is_interrupted(enum cs_found_by found_by) {
    return found_by == CS_BY_CONTEXT || found_by == CS_BY_SIGNAL;
}
