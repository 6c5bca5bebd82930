/* What each arch/NAME provides beside the constants and inline functions of its arch.h. */
#pragma once

#include "base/base.h"

/* Registers are indexed by DWARF number. */
struct cs_registers {
    uintptr_t pc;
    uint64_t known; /* a bit for each element of `value` */
    uintptr_t value[CS_REGISTER_COUNT];
};

/* The three registers that nearly every step of a walk needs. */
struct cs_caller {
    uintptr_t pc, sp, fp;
};

/* Assembly for a load that is listed in the table of peeks; see target/memory.h. */
#define CS_MAY_FAULT(load)                                                                         \
    "1: " load "\n2:\n" CS_IN_SECTION("cs_fixups", ".balign 4\n.long 1b - ., 2b - .")

/* NULL for a DWARF number that names no real register, such as x86's return address. */
extern const char *const cs_register_names[CS_REGISTER_COUNT];

/* Whether the instruction that ends at `address` looks like a call. `*target` is where it goes, or
 * 0 if that depends on registers or memory. */
bool cs_arch_follows_call(uintptr_t address, uintptr_t *target);

/* Calls the function with the stack pointer at `stack_top`, and then switches back. */
void cs_arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

/* The model of the CPU that we run on, or an empty string. */
void cs_arch_cpu_name(char *name, size_t capacity);

/* Visits the instruction set extensions that are usable, named as in /proc/cpuinfo. */
void cs_arch_each_cpu_feature(void (*visit)(const char *name));
