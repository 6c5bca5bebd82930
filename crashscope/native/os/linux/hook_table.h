/* The table of all hooks, which the linker gathers. entry/linux/hooks/hooks.h fills it. */
#pragma once

#include "base/base.h"

struct cs_hook {
    const char *name;
    void (*replacement)(void);
    void *real; /* points at a function pointer */
    uint16_t group;
    bool is_late_only; /* it is not exported, and has no part in a process that preloads us */
    uintptr_t (*resolver)(void); /* returns the replacement, for an original that is an IFUNC */
};

#define CS_IN_HOOK_TABLE __attribute__((used, section("cs_hooks"), aligned(CS_WORD)))

extern struct cs_hook cs_first_hook[] __asm__("__start_cs_hooks");
extern struct cs_hook cs_hooks_end[] __asm__("__stop_cs_hooks");

/* If the address is that of a hook, the function that it stands in for; else the address. */
static inline uintptr_t cs_hook_original(uintptr_t address) {
    for (const struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++)
        if ((uintptr_t)hook->replacement == address) return *(uintptr_t *)hook->real;
    return address;
}
