/* Making a system call, and the calls that not every CPU has. */
#pragma once

#include <sys/syscall.h>

#define CS_MORE_BLOCKING_CALLS CALL(accept)

static inline long cs_arch_syscall(long number, const long words[6]) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = words[0],
                     x1 __asm__("x1") = words[1], x2 __asm__("x2") = words[2],
                     x3 __asm__("x3") = words[3], x4 __asm__("x4") = words[4],
                     x5 __asm__("x5") = words[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}
