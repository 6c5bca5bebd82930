/* Noticing the libraries that the program closes.
 *
 * One dlclose() may unload any number of modules, and nothing of them can be read afterwards. So
 * each module is described once, at the first dlclose() after it was loaded. */
#include "os/lock.h"
#include "os/os.h"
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
} known;

/* It is never held while the loader runs. */
static cs_lock lock;

static struct entry *entry_at(size_t offset) { return (struct entry *)(known.memory + offset); }

static void note_gone(cs_unload_listener *listener) {
    known.last_position = 0;
    for (size_t at = 0; at < known.used; at += entry_at(at)->size) {
        struct entry *entry = entry_at(at);
        if (!entry->position) continue;
        if (cs_module_is_still_loaded(entry->position, entry->dynamic)) {
            known.last_position = entry->position;
            known.last_dynamic = entry->dynamic;
            continue;
        }
        struct cs_module_facts facts = {
            .start = entry->start, .end = entry->end, .bias = entry->bias};
        cs_copy_string(facts.build_id, entry->strings, sizeof facts.build_id);
        cs_copy_string(facts.path, strchr(entry->strings, '\0') + 1, sizeof facts.path);
        cs_note_unloaded(&facts);
        listener(facts.start, facts.end);
        entry->position = 0;
    }
}

/* Moves the entries of loaded modules to new memory, with as much again to spare. */
static bool make_room(void) {
    enum { SPARE = 8 << 10 }; /* more than the largest entry */
    size_t live = 0, used = 0;
    for (size_t at = 0; at < known.used; at += entry_at(at)->size)
        if (entry_at(at)->position) live += entry_at(at)->size;
    char *memory = cs_os_map(2 * live + SPARE);
    if (!memory) return false;
    for (size_t at = 0; at < known.used; at += entry_at(at)->size) {
        if (!entry_at(at)->position) continue;
        memcpy(memory + used, entry_at(at), entry_at(at)->size);
        used += entry_at(at)->size;
    }
    char *old = known.memory;
    known.used = 0; /* for a child that is forked just now */
    atomic_thread_fence(memory_order_release);
    known.memory = memory;
    if (old) cs_os_unmap(old, known.capacity);
    known.capacity = 2 * live + SPARE;
    known.used = used;
    return true;
}

static void add_new_modules(cs_unload_listener *listener) {
    /* The C library closes modules of its own without passing the hook. */
    if (known.last_position && !cs_module_is_still_loaded(known.last_position, known.last_dynamic))
        note_gone(listener);
    struct cs_module_cursor cursor = {known.last_position, known.last_position != 0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        struct cs_module_facts facts;
        cs_module_describe(&module, &facts);
        size_t id_size = strlen(facts.build_id) + 1, path_size = strlen(facts.path) + 1;
        size_t size = (sizeof(struct entry) + id_size + path_size + CS_WORD - 1) & -CS_WORD;
        if (known.used + size > known.capacity && !make_room()) return;
        struct entry *entry = entry_at(known.used);
        *entry = (struct entry){cursor.position, module.dynamic, facts.start,
                                facts.end,       facts.bias,     size};
        memcpy(entry->strings, facts.build_id, id_size);
        memcpy(entry->strings + id_size, facts.path, path_size);
        atomic_thread_fence(memory_order_release);
        known.used += size;
        known.last_position = cursor.position;
        known.last_dynamic = module.dynamic;
    }
}

static void update(void (*step)(cs_unload_listener *), cs_unload_listener *listener) {
    if (!cs_lock_take(&lock)) return;
    step(listener);
    cs_lock_release(&lock);
}

void cs_note_loaded_modules(cs_unload_listener *listener) { update(add_new_modules, listener); }
void cs_note_closed_modules(cs_unload_listener *listener) { update(note_gone, listener); }
void cs_note_modules_being_closed(cs_unload_listener *listener) { note_gone(listener); }
