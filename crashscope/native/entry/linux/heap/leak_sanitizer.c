/* LeakSanitizer's interface, for programs that call it through weak references.
 *
 * Programs also look for these names to learn whether they run under a sanitizer, and then behave
 * differently. So we export none. Once tracking starts we fill in the references, and only in a
 * module that has one of the functions that say something about its leaks. */
#include "entry/leak_checks.h"
#include "entry/linux/heap/malloc_hooks.h"
#include "entry/linux/hooks/patching.h"
#include "heap/tables/blocks.h"
#include "state/settings.h"
#include "target/linux/elf_tables.h"
#include "target/memory.h"

static void ignore_object(const void *address) {
    if (cs_heap_has(CS_TRACKS)) cs_blocks_exempt((uintptr_t)address);
}

static void disable(void) { cs_local.leaks_ignored++; }

static void enable(void) {
    if (cs_local.leaks_ignored) cs_local.leaks_ignored--;
}

static int check_now(void) { return cs_heap_has(CS_TRACKS) && cs_finds_leaks_so_far(); }

/* All written memory is a root already, and the scan at exit runs without being asked for. */
static void do_nothing(void) {}

static const struct function {
    const char *name;
    void (*ours)(void);
    bool is_about_leaks;
} functions[] = {
    {"__lsan_ignore_object", (void (*)(void))ignore_object, true},
    {"__lsan_disable", disable, true},
    {"__lsan_do_recoverable_leak_check", (void (*)(void))check_now, true},
    /* A module that finds one of those may take these for granted. */
    {"__lsan_enable", enable, false},
    {"__lsan_do_leak_check", do_nothing, false},
    {"__lsan_register_root_region", do_nothing, false},
    {"__lsan_unregister_root_region", do_nothing, false},
};

static const struct function *wanted_by(const struct cs_elf_tables *tables, uint32_t index) {
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)tables->symbols + index;
    if (!index || symbol->st_shndx != SHN_UNDEF || ELF32_ST_BIND(symbol->st_info) != STB_WEAK)
        return NULL;
    for (size_t i = 0; i < CS_COUNT(functions); i++)
        if (cs_elf_symbol_is_named(tables, index, functions[i].name)) return &functions[i];
    return NULL;
}

/* Returns whether the module refers to a function that is about leaks. */
static bool visit_references(const struct cs_module *module, bool binds) {
    struct cs_elf_tables tables = cs_elf_tables(module);
    bool found = false;
    for (size_t table = 0; table < CS_COUNT(tables.relocations); table++) {
        for (size_t at = 0; at < tables.relocations[table].size; at += tables.relocation_size) {
            const ElfW(Rel) *relocation = (const ElfW(Rel) *)(tables.relocations[table].start + at);
            const struct function *wanted = wanted_by(&tables, cs_elf_relocated_symbol(relocation));
            uintptr_t slot = module->bias + relocation->r_offset;
            if (!wanted || slot % CS_WORD) continue;
            found |= wanted->is_about_leaks;
            if (binds) cs_patch(module, slot, (uintptr_t)wanted->ours);
        }
    }
    return found;
}

/* Runs under the loader's lock, so the module cannot be unloaded meanwhile. */
static int bind_module(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    struct cs_module module;
    if (cs_module_at((uintptr_t)info->dlpi_phdr, &module) && visit_references(&module, false))
        visit_references(&module, true);
    cs_patching_end();
    return 0;
}

/* Only at the start of a process: later, the program has already looked for these functions. The
 * real sanitizer, if it is there, is left to answer. */
void cs_stand_in_for_leak_sanitizer(void) {
    if (!cs_settings.interposed || cs_settings.heap_level ||
        cs_module_symbol(NULL, "__lsan_disable"))
        return;
    dl_iterate_phdr(bind_module, NULL);
    uintptr_t suppressions = cs_module_symbol(NULL, "__lsan_default_suppressions");
    if (suppressions) cs_heap.suppressions = ((const char *(*)(void))suppressions)();
}
