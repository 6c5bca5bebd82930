#include "os/pages.h"

#include "os/windows/system.h"

#include <psapi.h>

size_t cs_os_page_size(void) { return 4096; }

/* Guard pages are for `check`. */
size_t cs_os_most_open_ranges(void) { return 0; }
uint64_t cs_os_address_space_limit(void) { return UINT64_MAX; }

bool cs_os_close_pages(uintptr_t start, size_t size) {
    return VirtualFree((void *)start, size, MEM_DECOMMIT);
}

bool cs_os_open_pages(uintptr_t start, size_t size) {
    return VirtualAlloc((void *)start, size, MEM_COMMIT, PAGE_READWRITE);
}

bool cs_os_protect_pages(uintptr_t start, size_t size, bool protected) {
    DWORD before;
    return VirtualProtect((void *)start, size, protected ? PAGE_NOACCESS : PAGE_READWRITE, &before);
}

/* Windows counts the private memory that is committed, of which some may not be resident. */
struct cs_resident cs_os_resident(void) {
    PROCESS_MEMORY_COUNTERS counters = {.cb = sizeof counters};
    K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    return (struct cs_resident){counters.WorkingSetSize,
                                CS_MIN(counters.PagefileUsage, counters.WorkingSetSize)};
}

uint64_t cs_os_cpu_time_us(void) {
    ULARGE_INTEGER times[4] = {{.QuadPart = 0}};
    FILETIME *each = (FILETIME *)times;
    GetThreadTimes(GetCurrentThread(), each, each + 1, each + 2, each + 3);
    return (times[2].QuadPart + times[3].QuadPart) / 10;
}

/* CPU time comes in ticks of 16 ms, which miss a program that wakes often and briefly. */
struct cs_work cs_os_work_of_other_threads(void) { return (struct cs_work){0, 0}; }
