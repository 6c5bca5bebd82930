#pragma once

#include "base/base.h"

#define CS_ARCH_NAME "x86_64"
#define CS_PC_NAME "rip"

enum { CS_REGISTER_FP = 6, CS_REGISTER_SP = 7, CS_REGISTER_RA = 16, CS_REGISTER_COUNT = 17 };

/* rbx, rbp, r12 to r15. */
#define CS_CALLEE_SAVED 0xf048U

/* A call pushes its return address, so it lies in the word below the caller's stack pointer. */
#define CS_CALL_PUSHES 1

/* Some emulators enter a signal handler with a misaligned stack. */
#define CS_SIGNAL_ENTRY __attribute__((force_align_arg_pointer))

#include "arch/arch_common.h"

/* The state of the function that called the one using this. */
#define CS_CALLER()                                                                                \
    ((struct cs_caller){(uintptr_t)__builtin_return_address(0),                                    \
                        (uintptr_t)__builtin_frame_address(0) + 2 * CS_WORD,                       \
                        *(uintptr_t *)__builtin_frame_address(0)})

#define CS_GUARDED(load)                                                                           \
    "1: " load "\n2:\n"                                                                            \
    ".pushsection cs_fixups, \"a\"\n.balign 4\n.long 1b - ., 2b - .\n.popsection"

/* Each leaves `value` as it is if the load faults. */
CS_INLINE uintptr_t cs_arch_load_word(uintptr_t address, uintptr_t value) {
    __asm__ volatile(CS_GUARDED("movq %1, %0") : "+r"(value) : "m"(*(const uintptr_t *)address));
    return value;
}

CS_INLINE uint32_t cs_arch_load_32(uintptr_t address, uint32_t value) {
    __asm__ volatile(CS_GUARDED("movl (%1), %0") : "+r"(value) : "r"(address));
    return value;
}

CS_INLINE uint32_t cs_arch_load_8(uintptr_t address, uint32_t value) {
    __asm__ volatile(CS_GUARDED("movzbl (%1), %0") : "+r"(value) : "r"(address));
    return value;
}

/* A count that rises at the same pace on every CPU. */
CS_INLINE uint64_t cs_arch_ticks(void) { return __builtin_ia32_rdtsc(); }
