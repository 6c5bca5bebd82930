#include "os/limits.h"

/* Windows refuses an allocation that would pass a limit, and kills nobody. */
struct cs_memory_limit cs_os_tightest_memory_limit(void) {
    return (struct cs_memory_limit){.source = NULL};
}
