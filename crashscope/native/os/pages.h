/* Pages, and how much of the machine the process uses. Each os/OS folder implements this. */
#pragma once

#include "base/base.h"

/* Guard pages, in memory from cs_os_map() */

size_t cs_os_page_size(void);

/* How many separate ranges may be open at once. */
size_t cs_os_most_open_ranges(void);

/* The most that the process may map, which the program may change at any time; or UINT64_MAX. */
uint64_t cs_os_address_space_limit(void);

/* Closing pages makes any access fault, and drops their content. They open zeroed. */
bool cs_os_close_pages(uintptr_t start, size_t size);
bool cs_os_open_pages(uintptr_t start, size_t size);

/* Makes any access to open pages fault, or allows it again. They keep their content. */
bool cs_os_protect_pages(uintptr_t start, size_t size, bool protected);

/* Use of the machine */

struct cs_resident {
    uint64_t bytes;
    uint64_t anonymous; /* the part that is neither of a file nor shared; 0 if that is not known */
};

struct cs_resident cs_os_resident(void);
struct cs_resident cs_os_resident_of(uint32_t id); /* on Linux, of any process or thread */

/* Of the calling thread. */
uint64_t cs_os_cpu_time_us(void);

/* How much threads have done. Both are 0 on a system that counts them too coarsely. */
struct cs_work {
    uint64_t cpu_us;
    uint64_t waits; /* how often one has blocked, as for a request or in a sleep */
};

/* Of all the process's threads but the calling one, those that have ended included. */
struct cs_work cs_os_work_of_other_threads(void);
