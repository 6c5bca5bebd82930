/* System calls that pass no hook, are no cancellation point, and leave errno alone. */
#pragma once

#include <sys/syscall.h>

#include "base/text.h"

/* The result, or minus the error number. */
long cs_syscall(long number, long a, long b, long c, long d, long e, long f);

#define CS_SYSCALL(name, ...) CS_SYSCALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CS_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                           \
    cs_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The start of /proc/ID/FILE, where the ID is a thread's or a process's. */
void cs_read_proc(uint32_t id, const char *file, char *text, size_t capacity);

/* A numbered field of a `stat` file, counted as in proc(5) and from the third on. */
const char *cs_stat_field(const char *stat, int number);
