/* The part of arch.h that i386 and x86-64 share. */
#pragma once

/* A call pushes its return address, so it lies in the word below the caller's stack pointer. */
#define CS_CALL_PUSHES 1

/* As setjmp() and longjmp(), but unseen by the C library and by sanitizers. */
typedef void *cs_escape[5];
#define CS_MARK_ESCAPE(escape) __builtin_setjmp(escape)
#define CS_ESCAPE(escape) __builtin_longjmp(escape, 1)

/* The bytes below the stack pointer that a function may use, and a signal leaves alone. */
enum { CS_RED_ZONE = CS_WORD == 8 ? 128 : 0 };

#include "arch/arch_common.h"

/* The state of the function that called the one using this. */
#define CS_CALLER()                                                                                \
    ((struct cs_caller){(uintptr_t)__builtin_return_address(0),                                    \
                        (uintptr_t)__builtin_frame_address(0) + 2 * CS_WORD,                       \
                        *(uintptr_t *)__builtin_frame_address(0)})

/* Each leaves `value` as it is if the load faults. */
CS_INLINE uintptr_t cs_arch_load_word(uintptr_t address, uintptr_t value) {
    __asm__ volatile(CS_MAY_FAULT("mov %1, %0") : "+r"(value) : "m"(*(const uintptr_t *)address));
    return value;
}

CS_INLINE uint32_t cs_arch_load_32(uintptr_t address, uint32_t value) {
    __asm__ volatile(CS_MAY_FAULT("movl (%1), %0") : "+r"(value) : "r"(address));
    return value;
}

CS_INLINE uint32_t cs_arch_load_8(uintptr_t address, uint32_t value) {
    __asm__ volatile(CS_MAY_FAULT("movzbl (%1), %0") : "+r"(value) : "r"(address));
    return value;
}

/* A saved return address, less any signature. */
CS_INLINE uintptr_t cs_arch_return_address(uintptr_t word) { return word; }

/* A count that rises at the same pace on every CPU. */
CS_INLINE uint64_t cs_arch_ticks(void) { return __builtin_ia32_rdtsc(); }
