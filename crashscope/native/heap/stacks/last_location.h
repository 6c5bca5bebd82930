/* The calling thread's innermost Python line. Native code mostly allocates many times for one
 * Python instruction, so the last answer is kept with the words of memory that it was read from. */
#pragma once

#include "heap/stacks/locations.h"

enum { CS_LOCATION_WORDS = 5 };

/* Each thread has one, which starts zeroed. */
struct cs_last_location {
    uint32_t thread;
    cs_location location;
    struct cs_seen_word {
        uintptr_t address, value;
    } words[CS_LOCATION_WORDS]; /* each may be read only if those before it are unchanged */
    _Atomic uint32_t *generation_slot;
    uint32_t generation;
};

/* Whether `last->location` is still the answer. Without Python it always is. */
CS_INLINE bool cs_last_location_holds(const struct cs_last_location *last, uint32_t thread) {
    if (!cs_locations_ready) return true;
    if (CS_UNLIKELY(last->thread != thread)) return false;
#pragma GCC unroll 8
    for (size_t i = 0; i < CS_LOCATION_WORDS; i++) {
        uintptr_t address = last->words[i].address;
        if (CS_UNLIKELY(cs_peek_or(address, address) != last->words[i].value)) return false;
    }
    return atomic_load_explicit(last->generation_slot, memory_order_relaxed) == last->generation;
}

/* Asks the interpreter. The thread must have the activity CS_IN_LIBRARY. */
cs_location cs_find_current_location(struct cs_last_location *last, uint32_t thread);
