/* Finding the functions that we hook, and redirecting references to them. */
#include "entry/linux/hooks/hooks.h"

#include <dlfcn.h>

#include "base/text.h"
#include "entry/linux/hooks/patching.h"
#include "state/settings.h"
#include "target/linux/elf_tables.h"
#include "target/memory.h"

static atomic_bool resolved;

static uintptr_t real_of(const struct cs_hook *hook) { return *(uintptr_t *)hook->real; }

static bool is_ours(const struct cs_module *module) { return cs_is_own_code(module->start); }

static bool comes_before_libc(void) {
    struct cs_module_cursor cursor = {0};
    struct cs_module module;
    while (cs_module_next(&cursor, &module) && !cs_is_c_library(&module))
        if (is_ours(&module)) return true;
    return false;
}

/* musl's loader takes open64() for open() and so on, but only where no module defines the name. */
static uintptr_t definition_in(const struct cs_module *module, const struct cs_elf_tables *tables,
                               const char *name) {
    uintptr_t address = cs_elf_symbol(tables, name);
    if (address || !cs_ends_with(name, "64") || !cs_is_c_library(module)) return address;
    CS_TEXT(plain, 32);
    cs_text_add_bytes(&plain, name, strlen(name) - 2);
    return cs_elf_symbol(tables, plain.data);
}

/* dlsym() will not do: it allocates, may give the executable's own stub, and from a library that
 * was loaded late it skips a preloaded allocator. */
static void find_missing_originals(bool of_checks) {
    bool searching = !cs_settings.interposed; /* what precedes us may itself be calling us */
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        if (is_ours(&module)) {
            searching = true;
        } else if (searching) {
            struct cs_elf_tables tables = cs_elf_tables(&module);
            for (struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++)
                if (!real_of(hook) && (hook->group == CS_HOOKS_CHECKS) == of_checks)
                    *(uintptr_t *)hook->real = definition_in(&module, &tables, hook->name);
        }
    }
}

void cs_hooks_resolve(void) {
    if (resolved) return;
    cs_settings.interposed = comes_before_libc();
    find_missing_originals(false);
    resolved = true;
}

struct redirection {
    const char *name;
    uintptr_t from, to;
    uintptr_t resolver; /* of `to`, or 0 */
};

/* Changing the symbol table makes the loader itself bind to the hook: in libraries loaded later,
 * before their constructors run; in lazy slots; and in dlsym(). So dlopen() needs no wrapper, which
 * would change its caller and break $ORIGIN. Even interposed we need this, for lookups that start
 * at the C library: dlsym() on its handle, and RTLD_DEEPBIND. */
static void redirect_definition(const struct cs_module *module, const struct redirection *change) {
    struct cs_elf_tables tables = cs_elf_tables(module);
    for (uint32_t index = 0; (index = cs_elf_next_definition(&tables, change->name, index));) {
        uintptr_t slot = cs_elf_symbol_value_slot(&tables, index);
        if (module->bias + cs_peek(slot) == change->from)
            cs_patch(module, slot, change->to - module->bias);
        else if (change->resolver && cs_elf_symbol_is_indirect(&tables, index))
            cs_patch(module, slot, change->resolver - module->bias);
    }
}

/* UCX, Open MPI and libfabric must hear of every change to the address space, even one that the C
 * library makes for itself. So they look these up with dlsym(RTLD_NEXT) and overwrite the code that
 * they are given, which had better not be our hook. */
static bool is_patched_by_others(const char *name) {
    static const char *const names[] = {"mmap", "mmap64", "munmap", "mremap", "sbrk"};
    for (size_t i = 0; i < CS_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

struct redirections {
    struct redirection each[128]; /* enough for the largest group */
    size_t count;
    bool with_references; /* else only the definitions change */
    uint64_t filter;      /* a bit for each `from`, to pass over most slots at once */
};

static uint64_t filter_bit(uintptr_t address) { return 1ULL << (address >> 4) % 64; }

static void redirect_slot(const struct cs_module *module, const struct cs_elf_tables *tables,
                          const ElfW(Rel) * relocation, const struct redirections *changes) {
    uint32_t symbol = cs_elf_relocated_symbol(relocation);
    uintptr_t slot = module->bias + relocation->r_offset;
    if (!symbol || slot % CS_WORD) return;
    uintptr_t value = cs_peek(slot);
    if (!(changes->filter & filter_bit(value))) return;
    for (const struct redirection *change = changes->each; change < changes->each + changes->count;
         change++)
        if (value == change->from && cs_elf_symbol_is_named(tables, symbol, change->name))
            cs_patch(module, slot, change->to);
}

/* Runs under the loader's lock, so the module cannot be unloaded meanwhile. */
static int redirect_module(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    const struct redirections *changes = argument;
    struct cs_module module;
    uintptr_t inside = 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            inside = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
    if (!cs_module_at(inside, &module) || is_ours(&module)) return 0;
    for (const struct redirection *change = changes->each; change < changes->each + changes->count;
         change++)
        if (cs_module_holds(&module, change->from) || cs_module_holds(&module, change->to))
            redirect_definition(&module, change);
    struct cs_elf_tables tables = cs_elf_tables(&module);
    for (size_t table = 0; changes->with_references && table < CS_COUNT(tables.relocations);
         table++)
        for (size_t at = 0; at < tables.relocations[table].size; at += tables.relocation_size)
            redirect_slot(&module, &tables,
                          (const ElfW(Rel) *)(tables.relocations[table].start + at), changes);
    cs_patching_end();
    return 0;
}

static void add_change(struct redirections *changes, struct redirection change) {
    if (changes->count == CS_COUNT(changes->each)) __builtin_trap();
    changes->each[changes->count++] = change;
    changes->filter |= filter_bit(change.from);
}

static void add_redirection(struct redirections *changes, const struct cs_hook *hook, bool on) {
    uintptr_t real = real_of(hook), ours = (uintptr_t)hook->replacement;
    if (real)
        add_change(changes, (struct redirection){hook->name, on ? real : ours, on ? ours : real,
                                                 (uintptr_t)hook->resolver});
}

/* Before glibc 2.34, libpthread has copies of a few of libc's functions, such as fork(). Only
 * programs that were built for an older glibc still use them, as conda's Python does. */
static void add_libpthreads_copies(struct redirections *changes) {
    struct cs_module pthread;
    if (!cs_module_at(cs_module_symbol(NULL, "pthread_getattr_np"), &pthread) ||
        cs_is_c_library(&pthread))
        return;
    struct cs_elf_tables tables = cs_elf_tables(&pthread);
    for (size_t i = 0, count = changes->count; i < count; i++) {
        struct redirection change = changes->each[i];
        uint32_t index = cs_elf_next_definition(&tables, change.name, 0);
        if (!index || cs_module_holds(&pthread, change.from)) continue;
        change.from = pthread.bias + cs_peek(cs_elf_symbol_value_slot(&tables, index));
        add_change(changes, change);
    }
}

/* Loaded late, we may have found an original, such as an operator new, in a library that has been
 * closed since. Nothing calls its hook then: whatever is bound to a library keeps that loaded. */
static void replace_closed_originals(void) {
    bool any = false;
    for (struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++) {
        struct cs_module module;
        uintptr_t real = real_of(hook);
        if (!cs_starts_with(hook->name, "_Z") || !real ||
            (cs_module_at(real, &module) && cs_module_symbol(&module, hook->name) == real))
            continue;
        *(uintptr_t *)hook->real = 0;
        any = true;
    }
    if (any) find_missing_originals(false);
}

void cs_module_pin(uintptr_t address) {
    struct cs_module module;
    if (cs_module_at(address, &module) && cs_peek8(module.name))
        dlopen((const char *)module.name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void cs_hooks_redirect(enum cs_hook_group group, bool on) {
    static unsigned groups_on;
    if ((groups_on >> group & 1) == on) return;
    groups_on ^= 1U << group;
    cs_hooks_resolve();
    if (group == CS_HOOKS_CHECKS) find_missing_originals(true);
    if (on && !cs_settings.interposed) replace_closed_originals();

    /* Preloaded, we have the references already, except to the hooks that are not exported. */
    struct redirections changes = {.with_references =
                                       cs_settings.interposed && group >= CS_HOOKS_EXTENSIONS};
    for (struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++)
        if (hook->group == group &&
            !(cs_settings.interposed && (is_patched_by_others(hook->name) || hook->is_late_only)))
            add_redirection(&changes, hook, on);
    if (on && !cs_settings.interposed) add_libpthreads_copies(&changes);
    dl_iterate_phdr(redirect_module, &changes);
    if (cs_settings.interposed) return;
    /* Waits for any load in progress. Later ones bind to the new targets and are left alone. */
    dlopen(NULL, RTLD_LAZY);
    changes.with_references = true;
    dl_iterate_phdr(redirect_module, &changes);
}

void cs_hooks_notice_next_lookup(const char *name) {
    if (!is_patched_by_others(name)) return;
    struct redirections changes = {.count = 0};
    for (struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++)
        if (is_patched_by_others(hook->name)) add_redirection(&changes, hook, false);
    dl_iterate_phdr(redirect_module, &changes);
}

/* A module that was linked to us may have no other source for a function that we define. */
static bool is_linked(void) {
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        uintptr_t strings = cs_elf_tables(&module).strings;
        for (uintptr_t entry = module.dynamic; cs_peek(entry); entry += 2 * CS_WORD)
            if (cs_peek(entry) == DT_NEEDED &&
                CS_PEEK_EQUALS(strings + cs_peek(entry + CS_WORD), "libcrashscope"))
                return true;
    }
    return false;
}

/* The loader passes over a symbol whose value is 0. */
void cs_hooks_withdraw_those_without_original(void) {
    struct cs_module ours;
    if (is_linked() || !cs_module_at((uintptr_t)cs_first_hook, &ours)) return;
    for (struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++) {
        struct redirection change = {hook->name, (uintptr_t)hook->replacement, ours.bias, 0};
        if (!real_of(hook) && hook->group != CS_HOOKS_CHECKS) redirect_definition(&ours, &change);
    }
    cs_patching_end();
}
