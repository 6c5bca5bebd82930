/* Standing in for functions of the C library. A hook is exported under the function's name, which
 * is enough when we are preloaded or linked; loaded later, we redirect the references ourselves.
 * Hooks run from the first instruction of the process and after uninstalling, so each must work as
 * a plain pass-through too. Our own code calls such a function as CS_REAL(name). */
#pragma once

#include "os/linux/hook_table.h"

/* Each group is turned on and off as a whole. The last two are not exported. */
enum cs_hook_group {
    CS_HOOKS_PROCESS,
    CS_HOOKS_HEAP,
    CS_HOOKS_RESOURCES,
    CS_HOOKS_EXTENSIONS,
    CS_HOOKS_CHECKS
};

/* Opens the definition of a hook, and enters it in the table that the linker gathers. */
#define CS_HOOK(group, type, name, ...) CS_HOOK_NAMED(group, type, name, #name, __VA_ARGS__)
#define CS_HOOK_NAMED(group, type, name, symbol, ...)                                              \
    type (*cs_real_##name)(__VA_ARGS__);                                                           \
    CS_EXPORT type cs_hook_##name(__VA_ARGS__) __asm__(symbol);                                    \
    CS_HOOK_ENTRY(group, name, symbol, false);                                                     \
    type cs_hook_##name(__VA_ARGS__)
#define CS_HOOK_ENTRY(group, name, symbol, is_late_only)                                           \
    CS_IN_HOOK_TABLE static struct cs_hook cs_entry_##name =                                       \
        {                                                                                          \
            symbol, (void (*)(void))cs_hook_##name, (void *)&cs_real_##name, group, is_late_only,  \
            NULL,                                                                                  \
    }

/* The same for a hook of the last group. Until that is turned on, nothing knows of the hook, and so
 * it costs nothing. It calls its original as `name##_real`. */
#define CS_CHECK_HOOK(type, name, symbol, ...)                                                     \
    static type name(__VA_ARGS__);                                                                 \
    static type (*name##_real)(__VA_ARGS__);                                                       \
    static uintptr_t name##_resolver(void) { return (uintptr_t)name; }                             \
    CS_IN_HOOK_TABLE static struct cs_hook name##_entry = {                                        \
        symbol, (void (*)(void))name, (void *)&name##_real, CS_HOOKS_CHECKS,                       \
        false,  name##_resolver};                                                                  \
    static type name(__VA_ARGS__)

/* The definition that the program would use without us; NULL if there was none at the start. */
#define CS_REAL(name)                                                                              \
    (CS_LIKELY(cs_real_##name) ? cs_real_##name : (cs_hooks_resolve(), cs_real_##name))

/* Finds the originals, the first time that it is called. */
void cs_hooks_resolve(void);

/* Points the references of every module at the hooks of a group, or back at their originals. */
void cs_hooks_redirect(enum cs_hook_group group, bool on);

/* Hides the hooks that have no original, so that a library which is loaded later binds to its own
 * definition, such as a replaced operator new. */
void cs_hooks_withdraw_those_without_original(void);

/* The program is about to look this name up with dlsym(RTLD_NEXT). */
void cs_hooks_notice_next_lookup(const char *name);
