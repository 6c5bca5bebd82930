/* The limits on memory beyond which the system kills a process. Each os/OS folder implements this.
 * It uses static memory, so one thread may call it at a time. */
#pragma once

#include "base/base.h"

struct cs_memory_limit {
    const char *source; /* "cgroup", "machine" or "setting"; NULL if there is no limit */
    uint64_t bytes;
    uint64_t used; /* by all who share the limit, less what the system can take back */
};

/* The one that has the least room left. */
struct cs_memory_limit cs_os_tightest_memory_limit(void);
