/* /proc/PID/pagemap, which has an entry for each page of our address space. */
#pragma once

#include "os/os.h"

/* Bits of an entry. */
enum { CS_PAGE_FROM_FILE = 61, CS_PAGE_SWAPPED = 62, CS_PAGE_PRESENT = 63 };

cs_file cs_page_map_open(void);

/* Reads the entries from that of this address on, and returns how many. */
size_t cs_page_map_read(cs_file file, uintptr_t address, uint64_t *entries, size_t count);
