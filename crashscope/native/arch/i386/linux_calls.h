/* System calls that not every CPU has, or that have several forms here. */
#pragma once

#include <sys/syscall.h>

#define CS_MORE_BLOCKING_CALLS                                                                     \
    CALL(poll), CALL(epoll_wait), CALL(pause), CALL(waitpid), CALL(socketcall),                    \
        {SYS__newselect, "select"}, {SYS_fcntl64, "fcntl"}

/* The form that takes its arguments in registers. Its offset is in pages. */
#undef SYS_mmap
#define SYS_mmap SYS_mmap2

#ifndef SYS_timer_settime /* musl renames the forms that take a struct cs_span */
#define SYS_timer_settime SYS_timer_settime32
#define SYS_clock_nanosleep SYS_clock_nanosleep_time32
#endif
