/* A location is a Python file, function and line under one number, for allocation records. The
 * names are copied, because a record outlives code objects and their addresses are reused. */
#pragma once

#include "base/pair.h"
#include "cpython/code.h"
#include "cpython/frames.h"

typedef uint32_t cs_location; /* 0 is none */

enum { CS_LOCATION_CACHE_SIZE = 1 << 13, CS_CODE_SLOTS = 1 << 12 };

extern bool cs_locations_ready __attribute__((visibility("hidden")));
extern struct cs_pair cs_location_cache[CS_LOCATION_CACHE_SIZE];

/* Rises when a code object whose address has this slot dies, which outdates its cached locations.
 */
extern _Atomic uint32_t cs_code_generations[CS_CODE_SLOTS];

/* With `keep` a location is valid for good. Without, a small table starts afresh whenever it is
 * full.
 */
void cs_locations_start(bool keep);

/* False if the table has started afresh since. */
bool cs_location_describe(cs_location location, struct cs_python_names *names, uint32_t *line);

/* For a kept location. A library is the standard one or an installed package. */
enum cs_location_owner { CS_OWNER_USER, CS_OWNER_LIBRARY, CS_OWNER_IMPORTER };
enum cs_location_owner cs_location_owner(cs_location location);

/* The functions that are too long for the cache; the location is 0 for a frame of any other. */
extern _Atomic size_t cs_deferred_count;
cs_location cs_deferred_place(const struct cs_python_frame *frame);

cs_location cs_location_missed(const struct cs_python_frame *frame, uint64_t key);

CS_INLINE _Atomic uint32_t *cs_code_generation(uintptr_t code) {
    return &cs_code_generations[code / 16 % CS_CODE_SLOTS];
}

CS_INLINE struct cs_pair *cs_location_entry(uint64_t key) {
    return &cs_location_cache[(key * 0x9e3779b97f4a7c15U >> 40) % CS_LOCATION_CACHE_SIZE];
}

/* For a frame of the calling thread, which must have the activity CS_IN_LIBRARY. 0 for a frame that
 * is not real. */
CS_INLINE cs_location cs_location_of(const struct cs_python_frame *frame) {
    cs_location deferred = CS_UNLIKELY(cs_deferred_count) ? cs_deferred_place(frame) : 0;
    if (deferred) return deferred;
    uint64_t key = (uint64_t)frame->position << 32 ^ frame->code, value;
    uint32_t generation =
        atomic_load_explicit(cs_code_generation(frame->code), memory_order_relaxed);
    if (CS_LIKELY(cs_pair_get(cs_location_entry(key), key, &value) && value >> 32 == generation))
        return (cs_location)value;
    return cs_location_missed(frame, key);
}
