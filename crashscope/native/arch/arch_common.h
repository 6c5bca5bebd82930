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

/* Lists a load, in assembly, in the table of base/peek.h. */
#define CS_GUARDED(load)                                                                           \
    "1: " load "\n2:\n" CS_IN_SECTION("cs_fixups", ".balign 4\n.long 1b - ., 2b - .")

/* NULL for a column that is no register of its own. */
extern const char *const cs_register_names[CS_REGISTER_COUNT];

/* Whether the instruction that ends at `address` looks like a call. `*target` is where it goes, or
 * 0 if that depends on registers or memory. */
bool cs_arch_follows_call(uintptr_t address, uintptr_t *target);

void cs_arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

void cs_arch_cpu_name(char *name, size_t capacity);

/* Visits the instruction set extensions that are usable, named as in /proc/cpuinfo. */
void cs_arch_each_cpu_feature(void (*visit)(const char *name));
