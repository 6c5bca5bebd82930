#include "os/linux/page_map.h"

#include <unistd.h>

#include "os/pages.h"

cs_file cs_page_map_open(void) { return cs_os_open("/proc/thread-self/pagemap"); }

size_t cs_page_map_read(cs_file file, uintptr_t address, uint64_t *entries, size_t count) {
    off_t offset = (off_t)(address / cs_os_page_size() * sizeof *entries);
    if (lseek((int)file, offset, SEEK_SET) < 0) return 0;
    return cs_os_read(file, entries, count * sizeof *entries) / sizeof *entries;
}
