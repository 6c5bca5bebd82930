/* Standing in for functions of other libraries, by rewriting the import tables that lead to them.
 * That is never undone, so each hook must work as a plain pass-through too. Our own imports are
 * left alone. */
#pragma once

#include "target/windows/images.h"

enum cs_hook_group { CS_HOOKS_PROCESS, CS_HOOKS_HEAP, CS_HOOKS_RESOURCES };

/* Whose imports to rewrite. The program is whatever lies outside the Windows folder. */
enum cs_importers {
    CS_FROM_PROGRAM = 1,
    CS_FROM_RUNTIMES = 2, /* of C */
    CS_FROM_SYSTEM = 4,
    CS_FROM_CPP_RUNTIME = 8, /* which counts as the program's too */
    CS_FROM_ALL = CS_FROM_PROGRAM | CS_FROM_RUNTIMES | CS_FROM_SYSTEM,
};

struct cs_hook {
    const char *library, *name;
    void (*replacement)(void);
    uintptr_t *real; /* is 0 while the library is not loaded */
    enum cs_hook_group group;
    enum cs_importers importers;
    uintptr_t twin; /* kernelbase's function of this name, which importers may have instead */
    struct cs_hook *next;
};

#define CS_KERNEL "kernel32.dll"
#define CS_CPP_RUNTIME "libstdc++-6.dll"

/* Opens the definition of a hook, and enters it in the list. */
#define CS_HOOK(group, importers, library, symbol, type, name, ...)                                \
    static type (*real_##name)(__VA_ARGS__);                                                       \
    static type hook_##name(__VA_ARGS__);                                                          \
    __attribute__((constructor)) static void enter_##name(void) {                                  \
        static struct cs_hook hook = {library,                                                     \
                                      symbol,                                                      \
                                      (void (*)(void))hook_##name,                                 \
                                      (uintptr_t *)&real_##name,                                   \
                                      group,                                                       \
                                      importers,                                                   \
                                      0,                                                           \
                                      NULL};                                                       \
        cs_hooks_add(&hook);                                                                       \
    }                                                                                              \
    static type hook_##name(__VA_ARGS__)

#define CS_KERNEL_HOOK(group, importers, type, name, ...)                                          \
    CS_HOOK(group, importers, CS_KERNEL, #name, type, name, __VA_ARGS__)

void cs_hooks_add(struct cs_hook *hook);

/* In the modules that are loaded, and from then on in new ones. */
void cs_hooks_redirect(enum cs_hook_group group);

/* The loader's lock is held for these. */
void cs_hooks_module_loaded(const struct cs_module *module);
void cs_hooks_module_unloaded(const struct cs_module *module);

/* A process may have both of the system's C runtimes. */
enum cs_runtime { CS_MSVCRT, CS_UCRT, CS_RUNTIMES };

#define CS_EACH_RUNTIME(define) define(CS_MSVCRT, "msvcrt.dll") define(CS_UCRT, "ucrtbase.dll")

extern struct cs_span cs_runtimes[CS_RUNTIMES];

CS_INLINE bool cs_is_in_runtime(uintptr_t address) {
    return cs_within(address, cs_runtimes[CS_MSVCRT].start, cs_runtimes[CS_MSVCRT].end) ||
           cs_within(address, cs_runtimes[CS_UCRT].start, cs_runtimes[CS_UCRT].end);
}
