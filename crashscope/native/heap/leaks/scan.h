/* Finding the blocks and mappings that nothing points to.
 *
 * A first pass marks what is reachable while the other threads run. If it leaves anything lost, a
 * second halts them and looks harder, but only for pointers to those suspects. What the first pass
 * has reached stays so. */
#pragma once

#include "heap/profile/profile.h"

struct cs_scan_request {
    uintptr_t dead_function; /* the stack below its caller does not count; or 0 */
    uintptr_t held_pointer;  /* that only our own frames may have */
    bool objects_followed;   /* every call of Python's allocator has reached us */
    /* If Python's collector has just run, the checkpoint that began before it did; else 0. Younger
     * blocks are not judged, since they belong to the Python call that asks for the scan. */
    uint32_t collected_at;
};

/* Takes the profile of what was allocated since its checkpoint. Our own frames on the calling
 * thread do not count as roots. */
void cs_scan(struct cs_profile *profile, const struct cs_scan_request *request);
