/* Finding the blocks and mappings that nothing points to. */
#pragma once

#include "heap/profile/profile.h"

struct cs_scan_request {
    uintptr_t dead_function; /* the stack below its caller does not count; or 0 */
    uintptr_t held_pointer;  /* that only our own frames may have */
    bool objects_followed;   /* every call of Python's allocator has reached us */
    /* A checkpoint just before Python's collector ran, or 0. Python then asks for the scan, by a
     * call whose frames hold only blocks that are younger than this. */
    uint32_t collected_at;
};

/* Takes the profile of what was allocated since its checkpoint. Our own frames on the calling
 * thread do not count as roots. */
void cs_scan(struct cs_profile *profile, const struct cs_scan_request *request);
