/* How near the process is to being killed for its memory. It changes under the dump lock. */
#pragma once

#include "os/limits.h"

extern struct cs_pressure {
    struct cs_memory_limit limit; /* has no source while the process is far from any */
    uint64_t untouched;           /* allocated by this process, and not yet in use */
    uint64_t bytes_per_second;    /* how fast the use has lately risen */
} cs_pressure;
