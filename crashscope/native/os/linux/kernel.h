/* System calls that pass no hook, are no cancellation point, and leave errno alone. */
#pragma once

#include "base/text.h"
#include "linux_calls.h"

/* From <linux/futex.h>, which a system with musl may lack. */
enum { CS_FUTEX_WAIT = 0, CS_FUTEX_WAKE = 1, CS_FUTEX_PRIVATE = 128 };

/* The kernel's struct timespec. On a 32-bit CPU the C library's may be wider. */
struct cs_timespec {
    long seconds, nanoseconds;
};

/* The result, or minus the error number. */
long cs_syscall(long number, long a, long b, long c, long d, long e, long f);

#define CS_SYSCALL(name, ...) CS_SYSCALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CS_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                           \
    cs_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The start of /proc/ID/FILE, where the ID is a thread's or a process's. */
void cs_read_proc(uint32_t id, const char *file, char *text, size_t capacity);

/* What a descriptor is open on, such as "pipe:[4121]"; or "". The ID is as above. */
void cs_read_descriptor_link(uint32_t id, uint64_t descriptor, char *link, size_t capacity);

/* A numbered field of a `stat` file, counted as in proc(5) and from the third on. */
const char *cs_stat_field(const char *stat, int number);

/* 0 if /proc does not tell. */
uint32_t cs_parent_of(uint32_t process);
