/* Guard pages, and how much of the machine the process uses. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "os/linux/kernel.h"
#include "os/os.h"
#include "os/pages.h"

/* Since Linux 6.13 a page can be closed without becoming a mapping of its own. */
enum { GUARD_INSTALL = 102, GUARD_REMOVE = 103 };

size_t cs_os_page_size(void) {
    static _Atomic size_t size;
    size_t known = atomic_load_explicit(&size, memory_order_relaxed);
    if (CS_UNLIKELY(!known)) atomic_store(&size, known = (size_t)getpagesize());
    return known;
}

/* An emulator may accept any advice and do nothing, so the page is tried, by a system call. */
static bool has_guard_advice(void) {
    static _Atomic int answer;
    if (answer) return answer > 0;
    void *page = cs_os_map(cs_os_page_size());
    bool works = page && CS_SYSCALL(madvise, page, cs_os_page_size(), GUARD_INSTALL) == 0 &&
                 CS_SYSCALL(getcwd, page, cs_os_page_size()) == -EFAULT;
    if (page) cs_os_unmap(page, cs_os_page_size());
    answer = works ? 1 : -1;
    return works;
}

/* Without guard advice each open range takes two mappings. A fifth of the kernel's limit then
 * leaves the program 60% of them. */
size_t cs_os_most_open_ranges(void) {
    enum { DEFAULT_MAX_MAP_COUNT = 65530 };
    static _Atomic size_t most;
    if (most) return most;
    char text[32];
    const char *cursor = text;
    cs_os_read_start("/proc/sys/vm/max_map_count", text, sizeof text);
    size_t limit = *text ? (size_t)cs_parse_number(&cursor, 10) : DEFAULT_MAX_MAP_COUNT;
    most = has_guard_advice() ? SIZE_MAX : limit / 5 + 1;
    return most;
}

/* Private writable mappings count as data too. */
uint64_t cs_os_address_space_limit(void) {
    uint64_t all[2] = {UINT64_MAX}, data[2] = {UINT64_MAX}; /* the soft limit comes first */
    CS_SYSCALL(prlimit64, 0, RLIMIT_AS, NULL, all);
    CS_SYSCALL(prlimit64, 0, RLIMIT_DATA, NULL, data);
    return CS_MIN(all[0], data[0]);
}

bool cs_os_close_pages(uintptr_t start, size_t size) {
    if (has_guard_advice()) return CS_SYSCALL(madvise, start, size, GUARD_INSTALL) == 0;
    return CS_SYSCALL(madvise, start, size, MADV_DONTNEED) == 0 &&
           CS_SYSCALL(mprotect, start, size, PROT_NONE) == 0;
}

bool cs_os_open_pages(uintptr_t start, size_t size) {
    if (has_guard_advice()) return CS_SYSCALL(madvise, start, size, GUARD_REMOVE) == 0;
    return CS_SYSCALL(mprotect, start, size, PROT_READ | PROT_WRITE) == 0;
}

bool cs_os_protect_pages(uintptr_t start, size_t size, bool protected) {
    return CS_SYSCALL(mprotect, start, size, protected ? PROT_NONE : PROT_READ | PROT_WRITE) == 0;
}

struct cs_resident cs_os_resident(void) { return cs_os_resident_of(cs_os_thread_id()); }

struct cs_resident cs_os_resident_of(uint32_t id) {
    char text[128];
    const char *cursor = text;
    cs_read_proc(id, "statm", text, sizeof text);
    cs_parse_number(&cursor, 10);
    uint64_t pages = cs_parse_number(&cursor, 10), shared = cs_parse_number(&cursor, 10);
    return (struct cs_resident){pages * cs_os_page_size(),
                                (pages - CS_MIN(shared, pages)) * cs_os_page_size()};
}

uint64_t cs_os_cpu_time_us(void) {
    struct timespec used = {0, 0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

static struct cs_work work_of(int who) {
    struct rusage usage = {.ru_nvcsw = 0};
    getrusage(who, &usage);
    return (struct cs_work){(uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
                                (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec),
                            (uint64_t)usage.ru_nvcsw};
}

struct cs_work cs_os_work_of_other_threads(void) {
    /* The first call brings the kernel's account of this thread up to date for the second. */
    struct cs_work all = work_of(RUSAGE_SELF), own = work_of(RUSAGE_THREAD);
    return (struct cs_work){all.cpu_us - CS_MIN(all.cpu_us, own.cpu_us),
                            all.waits - CS_MIN(all.waits, own.waits)};
}
