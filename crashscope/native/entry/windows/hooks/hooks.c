#include "entry/windows/hooks/hooks.h"
#include "target/memory.h"

struct cs_span cs_runtimes[CS_RUNTIMES];

static struct cs_hook *first_hook;
static unsigned groups_on;

void cs_hooks_add(struct cs_hook *hook) {
    hook->next = first_hook;
    first_hook = hook;
}

static bool is_on(const struct cs_hook *hook, unsigned groups) { return groups >> hook->group & 1; }

/* Its exports may be forwarded, which only the loader can follow. */
static void resolve_in_kernel(unsigned groups) {
    HMODULE kernel = GetModuleHandleA(CS_KERNEL), base = GetModuleHandleA("kernelbase.dll");
    for (struct cs_hook *hook = first_hook; hook; hook = hook->next) {
        if (!is_on(hook, groups) || strcmp(hook->library, CS_KERNEL) != 0) continue;
        *hook->real = (uintptr_t)GetProcAddress(kernel, hook->name);
        hook->twin = (uintptr_t)GetProcAddress(base, hook->name);
    }
}

static void resolve_in(const struct cs_module *module) {
#define NOTICE(runtime, library)                                                                   \
    if (!cs_runtimes[runtime].start && cs_module_is_named(module, library))                        \
        cs_runtimes[runtime] = (struct cs_span){module->start, module->end};
    CS_EACH_RUNTIME(NOTICE)
    for (struct cs_hook *hook = first_hook; hook; hook = hook->next)
        if (is_on(hook, groups_on) && !*hook->real && cs_module_is_named(module, hook->library))
            *hook->real = cs_module_symbol(module, hook->name);
}

static enum cs_importers kind_of(const struct cs_module *module) {
    static char system_folder[MAX_PATH];
    char path[MAX_PATH];
    if (cs_is_in_runtime(module->start)) return CS_FROM_RUNTIMES;
    if (cs_module_is_named(module, CS_CPP_RUNTIME)) return CS_FROM_CPP_RUNTIME | CS_FROM_PROGRAM;
    if (cs_is_own_code(module->start) || cs_module_is_named(module, CS_KERNEL) ||
        cs_module_is_named(module, "kernelbase.dll"))
        return 0;
    if (!system_folder[0]) {
        WCHAR wide[MAX_PATH] = {0};
        GetSystemWindowsDirectoryW(wide, MAX_PATH);
        cs_from_wide_path(system_folder, sizeof system_folder, wide, MAX_PATH);
    }
    cs_peek_path(path, sizeof path, module->name);
    const char *rest = cs_after_path(path, system_folder);
    return rest && (cs_after_path(rest, "/system32/") || cs_after_path(rest, "/winsxs/"))
               ? CS_FROM_SYSTEM
               : CS_FROM_PROGRAM;
}

static void overwrite(const struct cs_module *module, uintptr_t slot, uintptr_t value) {
    DWORD before, open = cs_module_is_code(module, slot) ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
    if (!VirtualProtect((void *)slot, CS_WORD, open, &before)) return;
    atomic_store((_Atomic uintptr_t *)slot, value);
    VirtualProtect((void *)slot, CS_WORD, before, &before);
}

static void redirect_imports(const struct cs_module *module, unsigned groups) {
    struct cs_span imports = cs_image_directory(module, IMAGE_DIRECTORY_ENTRY_IMPORT);
    enum cs_importers kind = kind_of(module);
    uint32_t slots;
    for (uintptr_t at = imports.start;
         at && kind && (slots = cs_peek32(at + offsetof(IMAGE_IMPORT_DESCRIPTOR, FirstThunk)));
         at += sizeof(IMAGE_IMPORT_DESCRIPTOR))
        for (uintptr_t slot = module->start + slots, value; (value = cs_peek(slot));
             slot += CS_WORD)
            for (const struct cs_hook *hook = first_hook; hook; hook = hook->next)
                if ((value == *hook->real || value == hook->twin) && hook->importers & kind &&
                    is_on(hook, groups))
                    overwrite(module, slot, (uintptr_t)hook->replacement);
}

void cs_hooks_redirect(enum cs_hook_group group) {
    ULONG_PTR cookie;
    struct cs_module module;
    if (groups_on >> group & 1) return;
    DWORD error = *cs_last_error();
    resolve_in_kernel(1U << group);
    LdrLockLoaderLock(0, NULL, &cookie);
    groups_on |= 1U << group;
    for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, &module);)
        resolve_in(&module);
    for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, &module);)
        redirect_imports(&module, 1U << group);
    LdrUnlockLoaderLock(0, cookie);
    *cs_last_error() = error;
}

/* The loader announces a library before those that import it. */
void cs_hooks_module_loaded(const struct cs_module *module) {
    resolve_in(module);
    redirect_imports(module, groups_on);
}

void cs_hooks_module_unloaded(const struct cs_module *module) {
    for (struct cs_hook *hook = first_hook; hook; hook = hook->next)
        if (cs_module_holds(module, *hook->real)) *hook->real = 0;
    for (size_t i = 0; i < CS_RUNTIMES; i++)
        if (cs_runtimes[i].start == module->start) cs_runtimes[i] = (struct cs_span){0, 0};
}
