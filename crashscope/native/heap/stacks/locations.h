/* A location is a Python file, function and line under one number, which is what an allocation
 * record stores.
 *
 * The names are copied into a table, because a record outlives code objects and their addresses are
 * reused. A cache leads from a frame's code object and instruction to its location, so a hook
 * usually takes no lock and reads no line table. */
#pragma once

#include "base/pair.h"
#include "cpython/code.h"
#include "cpython/frames.h"

typedef uint32_t cs_location; /* 0 is none */

enum { CS_LOCATION_CACHE_SIZE = 1 << 13, CS_CODE_SLOTS = 1 << 12 };

extern bool cs_locations_ready __attribute__((visibility("hidden")));
extern struct cs_pair cs_location_cache[CS_LOCATION_CACHE_SIZE];

/* Code objects share these counters by address. One rises whenever such an object is freed, which
 * outdates the cached locations that were stored with its earlier value. */
extern _Atomic uint32_t cs_code_generations[CS_CODE_SLOTS];

/* With `keep`, every new location is valid for good. Without, they go to a small table that is
 * emptied whenever it is full. */
void cs_locations_start(bool keep);

/* The same place as a location that is valid for good; 0 if there is no room. */
cs_location cs_location_keep(cs_location location);

/* False if the table has started afresh since. */
bool cs_location_describe(cs_location location, struct cs_python_names *names, uint32_t *line);

/* Whose code it is: the user's or the entry package's (see cpython/authors.h), any library's, or
 * that of Python's import system. Only for a location that is valid for good. */
enum cs_location_owner { CS_OWNER_USER, CS_OWNER_ENTRY, CS_OWNER_LIBRARY, CS_OWNER_IMPORTER };
enum cs_location_owner cs_location_owner(cs_location location);

/* How many functions are too long for the cache, so that looking up their lines is deferred until a
 * dump asks. cs_deferred_location() gives 0 for a frame of any other function. */
extern _Atomic size_t cs_deferred_count;
cs_location cs_deferred_location(const struct cs_python_frame *frame);

/* Makes the location that the cache lacks, and stores it there. */
cs_location cs_location_missed(const struct cs_python_frame *frame, uint64_t key);

CS_INLINE _Atomic uint32_t *cs_code_generation(uintptr_t code) {
    return &cs_code_generations[code / 16 % CS_CODE_SLOTS];
}

CS_INLINE struct cs_pair *cs_location_entry(uint64_t key) {
    return &cs_location_cache[(key * CS_HASH_FACTOR >> 40) % CS_LOCATION_CACHE_SIZE];
}

/* For a frame of the calling thread, which must have the activity CS_IN_LIBRARY. 0 for a frame that
 * is not real. */
CS_INLINE cs_location cs_location_of(const struct cs_python_frame *frame) {
    cs_location deferred = CS_UNLIKELY(cs_deferred_count) ? cs_deferred_location(frame) : 0;
    if (deferred) return deferred;
    uint64_t key = (uint64_t)frame->position << 32 ^ frame->code, value;
    uint32_t generation =
        atomic_load_explicit(cs_code_generation(frame->code), memory_order_relaxed);
    if (CS_LIKELY(cs_pair_get(cs_location_entry(key), key, &value) && value >> 32 == generation))
        return (cs_location)value;
    return cs_location_missed(frame, key);
}

/* See state/published.h. */
void cs_locations_fetch(void);
