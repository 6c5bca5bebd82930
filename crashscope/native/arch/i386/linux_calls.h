/* Making a system call, and the calls that not every CPU has, or that have several forms here. */
#pragma once

#include <sys/syscall.h>

#define CS_MORE_BLOCKING_CALLS                                                                     \
    CALL(poll), CALL(epoll_wait), CALL(pause), CALL(waitpid), CALL(socketcall),                    \
        {SYS__newselect, "select"}, {SYS_fcntl64, "fcntl"}

/* The form that takes its arguments in registers. Its offset is in pages. */
#undef SYS_mmap
#define SYS_mmap SYS_mmap2

#ifndef SYS_timer_settime /* musl renames the forms that take a struct cs_timespec */
#define SYS_timer_settime SYS_timer_settime32
#define SYS_clock_nanosleep SYS_clock_nanosleep_time32
#endif

/* The sixth word goes in ebp, which the compiler will not give up. */
static inline long cs_arch_syscall(long number, const long words[6]) {
    __asm__ volatile("push %6\n push %%ebp\n mov 4(%%esp), %%ebp\n int $0x80\n"
                     "pop %%ebp\n add $4, %%esp"
                     : "+a"(number)
                     : "b"(words[0]), "c"(words[1]), "d"(words[2]), "S"(words[3]), "D"(words[4]),
                       "g"(words[5])
                     : "memory");
    return number;
}
