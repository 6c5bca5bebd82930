/* Where the search for holders starts. A longer path through named fields tells more than a shorter
 * one through a stack, so each kind of root is followed to its end before the next is added:
 * Python's modules, Python's frames, native variables, and native frames. */
#pragma once

#include "arch.h"
#include "heap/holders/search.h"

/* A frame's words lie between `sp` and `cfa`. */
struct cs_native_frame {
    uintptr_t return_address, sp, fp, cfa;
};

/* Runs the search, and lists the native frames that it has used. `caller` leads to the calling
 * thread's frames, and is zero for a thread of our own. */
void cs_search_from_roots(struct cs_search *search, struct cs_caller caller,
                          struct cs_array *native_frames);
