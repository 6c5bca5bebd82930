/* Noticing the libraries that the program closes.
 *
 * One dlclose() may unload any number of modules, and nothing of them can be read afterwards. So a
 * census describes each module once, at the first dlclose() after it was loaded. */
#include "entry/linux/hooks/hooks.h"
#include "os/os.h"
#include "state/settings.h"
#include "target/unloaded.h"

struct entry {
    uintptr_t position; /* of the module's cursor; 0 once the module has gone */
    uintptr_t dynamic, start, end, bias, size;
    char strings[]; /* the build ID, and then the path */
};

/* Entries lie end to end, in the order of loading. */
static struct {
    char *memory;
    size_t used, capacity;
    uintptr_t last_position, last_dynamic; /* of the newest module that is still loaded */
} census;

/* The lock holds a process ID, so that a forked child can tell that the holder was left behind. It
 * is never held while the loader runs. */
static _Atomic uint32_t holder;

static void lock(void) {
    for (uint32_t self = cs_os_process_id(); atomic_exchange(&holder, self) == self;)
        cs_os_sleep_us(20);
}

static struct entry *entry_at(size_t offset) { return (struct entry *)(census.memory + offset); }

static void note_gone(void) {
    census.last_position = 0;
    for (size_t at = 0; at < census.used; at += entry_at(at)->size) {
        struct entry *entry = entry_at(at);
        if (!entry->position) continue;
        if (cs_module_is_still_loaded(entry->position, entry->dynamic)) {
            census.last_position = entry->position;
            census.last_dynamic = entry->dynamic;
            continue;
        }
        struct cs_module_facts facts = {
            .start = entry->start, .end = entry->end, .bias = entry->bias};
        cs_copy_string(facts.build_id, entry->strings, sizeof facts.build_id);
        cs_copy_string(facts.path, strchr(entry->strings, '\0') + 1, sizeof facts.path);
        cs_note_unloaded(&facts);
        entry->position = 0;
    }
}

/* Moves the entries of loaded modules to new memory, with as much again to spare. */
static bool make_room(void) {
    enum { SPARE = 8 << 10 }; /* more than the largest entry */
    size_t live = 0, used = 0;
    for (size_t at = 0; at < census.used; at += entry_at(at)->size)
        if (entry_at(at)->position) live += entry_at(at)->size;
    char *memory = cs_os_map(2 * live + SPARE);
    if (!memory) return false;
    for (size_t at = 0; at < census.used; at += entry_at(at)->size) {
        if (!entry_at(at)->position) continue;
        memcpy(memory + used, entry_at(at), entry_at(at)->size);
        used += entry_at(at)->size;
    }
    char *old = census.memory;
    census.used = 0; /* for a child that is forked just now */
    atomic_thread_fence(memory_order_release);
    census.memory = memory;
    if (old) cs_os_unmap(old, census.capacity);
    census.capacity = 2 * live + SPARE;
    census.used = used;
    return true;
}

static void add_new_modules(void) {
    /* The C library closes modules of its own without passing the hook. */
    if (census.last_position &&
        !cs_module_is_still_loaded(census.last_position, census.last_dynamic))
        note_gone();
    struct cs_module_cursor cursor = {census.last_position, census.last_position != 0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        struct cs_module_facts facts;
        cs_module_describe(&module, &facts);
        size_t id_size = strlen(facts.build_id) + 1, path_size = strlen(facts.path) + 1;
        size_t size = (sizeof(struct entry) + id_size + path_size + CS_WORD - 1) & -CS_WORD;
        if (census.used + size > census.capacity && !make_room()) return;
        struct entry *entry = entry_at(census.used);
        *entry = (struct entry){cursor.position, module.dynamic, facts.start,
                                facts.end,       facts.bias,     size};
        memcpy(entry->strings, facts.build_id, id_size);
        memcpy(entry->strings + id_size, facts.path, path_size);
        atomic_thread_fence(memory_order_release);
        census.used += size;
        census.last_position = cursor.position;
        census.last_dynamic = module.dynamic;
    }
}

static void update_census(void (*update)(void)) {
    if (!cs_settings.installed) return;
    lock();
    update();
    holder = 0;
}

void cs_census_interrupt(void) { note_gone(); }

CS_HOOK(CS_HOOKS_PROCESS, int, dlclose, void *library) {
    update_census(add_new_modules);
    int result = CS_REAL(dlclose)(library);
    update_census(note_gone);
    return result;
}
