/* Knowing cheaply that a thread is importing a library.
 *
 * Imports have the deepest and most varied stacks of a Python program. `import torch` makes
 * millions of allocations, some 400 frames deep, and few of them share a stack. Yet all that a
 * report says of them is the line of the `import`. So the tracer learns the stack of that line
 * once, and then leaves out all that lies between it and the innermost line of Python. */
#pragma once

#include "heap/stacks/kept_stack.h"
#include "heap/stacks/locations.h"
#include "heap/tables/stack_tree.h"
#include "target/modules.h"

struct cs_import {
    cs_stack_id root;              /* the stack of its outermost frame; 0 if there is no import */
    struct cs_python_frame origin; /* the frame that runs the `import` */
    uintptr_t importer;            /* the innermost frame of Python's importer, when last seen */
    struct cs_code_owner {
        uintptr_t code;
        uint32_t generation;
        enum cs_location_owner owner;
    } owners[1024];
};

/* For the calling thread's present stack, whose node is `in_import`. */
void cs_import_begin(struct cs_import *import, cs_stack_id stack, uintptr_t thread_state);

/* Whether the same import is still going on, with no code of the user inside it. If not, it ends.
 * The walk must be at the innermost frame. */
bool cs_import_goes_on(struct cs_import *import, struct cs_python_walk walk);

/* Copies the native frames that are worth keeping during an import, and returns how many. They are
 * those outside the interpreter, each with the interpreter's function that it has called. */
CS_INLINE size_t cs_import_native_frames(struct cs_kept_stack *stack, struct cs_new_frame *frames) {
    size_t count = 0;
    uintptr_t callee = 0;
    for (const struct cs_kept_frame *at = stack->top; at < cs_kept_stack_end(stack); at++) {
        if (cs_python_contains(at->pc) || cs_is_own_code(at->pc)) {
            callee = at->pc;
            continue;
        }
        if (callee) frames[count++] = (struct cs_new_frame){0, callee, false};
        frames[count++] = (struct cs_new_frame){0, at->pc, false};
        callee = 0;
    }
    return count;
}

/* The stack of those frames and the innermost line of Python, directly on top of the import. With
 * no such frames it is that of the import itself. `frames` needs room for one more. */
cs_stack_id cs_import_stack(const struct cs_import *import, struct cs_new_frame *frames,
                            size_t count, uintptr_t thread_state);
