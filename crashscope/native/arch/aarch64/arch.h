#pragma once

#include "base/base.h"

#define CS_ARCH_NAME "aarch64"
#define CS_PC_NAME "pc"

enum { CS_REGISTER_FP = 29, CS_REGISTER_RA = 30, CS_REGISTER_SP = 31, CS_REGISTER_COUNT = 32 };

/* x19 to x29. */
#define CS_CALLEE_SAVED 0x3ff80000U

/* A call leaves its return address in x30, for the function to save where it likes. */
#define CS_CALL_PUSHES 0

/* As setjmp() and longjmp(), but unseen by the C library and by sanitizers. */
typedef void *cs_escape[22];
int cs_arch_mark_escape(cs_escape escape) __attribute__((returns_twice));
_Noreturn void cs_arch_escape(cs_escape escape);
#define CS_MARK_ESCAPE(escape) cs_arch_mark_escape(escape)
#define CS_ESCAPE(escape) cs_arch_escape(escape)

/* The bytes below the stack pointer that a function may use, and a signal leaves alone. */
enum { CS_RED_ZONE = 0 };

#include "arch/arch_common.h"

/* A saved return address, less any signature. The instruction is xpaclri, which does nothing on a
 * CPU without pointer authentication. No fixed mask would suit every size of address space. */
CS_INLINE uintptr_t cs_arch_return_address(uintptr_t word) {
    register uintptr_t link __asm__("x30") = word;
    __asm__("hint #7" : "+r"(link));
    return link;
}

#ifdef __clang__ /* whose __builtin_dwarf_cfa() gives the frame pointer here */
#define CS_CALLER_SP() __builtin_sponentry()
#else
#define CS_CALLER_SP() __builtin_dwarf_cfa()
#endif

/* The state of the function that called the one using this. */
#define CS_CALLER()                                                                                \
    ((struct cs_caller){cs_arch_return_address((uintptr_t)__builtin_return_address(0)),            \
                        (uintptr_t)CS_CALLER_SP(), *(uintptr_t *)__builtin_frame_address(0)})

/* Each leaves `value` as it is if the load faults. */
CS_INLINE uintptr_t cs_arch_load_word(uintptr_t address, uintptr_t value) {
    __asm__ volatile(CS_MAY_FAULT("ldr %0, %1") : "+r"(value) : "m"(*(const uintptr_t *)address));
    return value;
}

CS_INLINE uint32_t cs_arch_load_32(uintptr_t address, uint32_t value) {
    __asm__ volatile(CS_MAY_FAULT("ldr %w0, [%1]") : "+r"(value) : "r"(address));
    return value;
}

CS_INLINE uint32_t cs_arch_load_8(uintptr_t address, uint32_t value) {
    __asm__ volatile(CS_MAY_FAULT("ldrb %w0, [%1]") : "+r"(value) : "r"(address));
    return value;
}

/* A count that rises at the same pace on every CPU, and with each reading in one thread. */
uint64_t cs_arch_ticks(void);
