/* Processes, time and memory. */
#include "os/linux/kernel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"

long cs_syscall(long number, long a, long b, long c, long d, long e, long f) {
    return cs_arch_syscall(number, (const long[]){a, b, c, d, e, f});
}

uint32_t cs_os_process_id(void) { return (uint32_t)CS_SYSCALL(getpid, 0); }
uint32_t cs_os_parent_id(void) { return (uint32_t)CS_SYSCALL(getppid, 0); }
uint32_t cs_os_thread_id(void) { return (uint32_t)CS_SYSCALL(gettid, 0); }

uint64_t cs_os_monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t cs_os_monotonic_ms(void) { return cs_os_monotonic_us() / 1000; }

int64_t cs_os_unix_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

void cs_os_sleep_us(unsigned microseconds) {
    struct cs_timespec span = {(long)(microseconds / 1000000),
                               (long)(microseconds % 1000000) * 1000};
    CS_SYSCALL(nanosleep, &span);
}

void cs_os_wait(_Atomic uint32_t *word, uint32_t expected, unsigned milliseconds) {
    struct cs_timespec span = {(long)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000000};
    CS_SYSCALL(futex, word, CS_FUTEX_WAIT | CS_FUTEX_PRIVATE, expected, &span);
}

void cs_os_wake(_Atomic uint32_t *word) {
    CS_SYSCALL(futex, word, CS_FUTEX_WAKE | CS_FUTEX_PRIVATE, INT32_MAX);
}

void *cs_os_map(size_t size) {
    long memory = CS_SYSCALL(mmap, 0, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return memory < 0 && memory > -4096 ? NULL : (void *)memory;
}

void cs_os_discard(void *memory, size_t size) {
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t start = ((uintptr_t)memory + page - 1) & -page,
              end = ((uintptr_t)memory + size) & -page;
    if (start < end) CS_SYSCALL(madvise, start, end - start, MADV_DONTNEED);
}

void cs_os_unmap(void *memory, size_t size) { CS_SYSCALL(munmap, memory, size); }

void cs_read_proc(uint32_t id, const char *file, char *text, size_t capacity) {
    CS_TEXT(path, 80);
    /* The long form gives a thread's own figures rather than its process's. */
    for (int part = 0; part < 2; part++) {
        CS_TEXT_ADD(&path, part ? "/task/" : "/proc/");
        cs_text_add_decimal(&path, id);
    }
    CS_TEXT_ADD(&path, "/", file);
    cs_os_read_start(path.data, text, capacity);
}

void cs_read_descriptor_link(uint32_t id, uint64_t descriptor, char *link, size_t capacity) {
    CS_TEXT(path, 64);
    CS_TEXT_ADD(&path, "/proc/");
    cs_text_add_decimal(&path, id);
    CS_TEXT_ADD(&path, "/fd/");
    cs_text_add_decimal(&path, (int64_t)descriptor);
    long length = CS_SYSCALL(readlinkat, AT_FDCWD, path.data, link, capacity - 1);
    link[CS_MAX(length, 0)] = '\0';
}

const char *cs_stat_field(const char *stat, int number) {
    const char *at = strrchr(stat, ')'); /* the name before it may hold anything */
    for (int field = 2; at && field < number; field++) at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

void cs_os_exit_now(int status) { CS_SYSCALL(exit_group, status); }

void cs_os_signal_thread(uint32_t thread, int number) {
    CS_SYSCALL(tgkill, cs_os_process_id(), thread, number);
}

uint32_t cs_parent_of(uint32_t process) {
    enum { PARENT_FIELD = 4 };
    char stat[1024];
    cs_read_proc(process, "stat", stat, sizeof stat);
    const char *parent = cs_stat_field(stat, PARENT_FIELD);
    return (uint32_t)cs_parse_number(&parent, 10);
}
