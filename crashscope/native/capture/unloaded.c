#include "capture/unloaded.h"

#include "base/settings.h"
#include "os/os.h"
#include "unwind/rules.h"

enum { REMEMBERED = 32 };

_Atomic uint32_t cs_unload_count;
static struct cs_module_facts unloaded[REMEMBERED];
static struct cs_census under_way; /* the latest that is yet to be compared */

static void remember(const struct cs_module_facts *facts) {
    struct cs_module_facts *kept = &unloaded[cs_unload_count++ % REMEMBERED];
    char path[CS_PATH_SIZE];
    *kept = *facts;
    cs_make_absolute(path, facts->path);
    cs_copy_string(kept->path, path, sizeof kept->path);
}

void cs_note_unloaded(const struct cs_module_facts *facts) {
    remember(facts);
    cs_rules_forget();
}

struct cs_census cs_census_take(void) {
    struct cs_census census = {.capacity = 0};
    struct cs_module_cursor counting = {0}, reading = {0};
    struct cs_module module;
    while (cs_module_next(&counting, &module)) census.capacity++;
    census.modules = cs_os_map(census.capacity * sizeof *census.modules);
    while (census.modules && census.count < census.capacity && cs_module_next(&reading, &module))
        cs_module_describe(&module, &census.modules[census.count++]);
    return under_way = census;
}

static void remember_gone(struct cs_census census) {
    bool changed = false;
    for (const struct cs_module_facts *before = census.modules;
         before < census.modules + census.count; before++) {
        struct cs_module now;
        if (cs_module_at(before->start, &now) && now.start == before->start &&
            now.end == before->end)
            continue;
        remember(before);
        changed = true;
    }
    if (changed) cs_rules_forget();
}

void cs_census_compare(struct cs_census census) {
    if (!census.modules) return;
    remember_gone(census);
    if (under_way.modules == census.modules) under_way.modules = NULL;
    cs_os_unmap(census.modules, census.capacity * sizeof *census.modules);
}

void cs_census_interrupt(void) {
    if (under_way.modules) remember_gone(under_way);
}

static const struct cs_module_facts *holding(uint32_t number, uintptr_t address) {
    const struct cs_module_facts *facts = &unloaded[number % REMEMBERED];
    return cs_within(address, facts->start, facts->end) ? facts : NULL;
}

const struct cs_module_facts *cs_unloaded_at(uintptr_t address) {
    const struct cs_module_facts *found = NULL;
    uint32_t count = cs_unload_count;
    for (uint32_t age = 1; !found && age <= CS_MIN(count, (uint32_t)REMEMBERED); age++)
        found = holding(count - age, address);
    return found;
}

const struct cs_module_facts *cs_unloaded_since(uintptr_t address, uint32_t unload_count) {
    const struct cs_module_facts *found = NULL;
    uint32_t count = cs_unload_count;
    for (uint32_t age = CS_MIN(count - unload_count, (uint32_t)REMEMBERED); !found && age; age--)
        found = holding(count - age, address);
    return found;
}

bool cs_same_module(const struct cs_module_facts *a, const struct cs_module_facts *b) {
    return a->start == b->start && a->end == b->end && strcmp(a->build_id, b->build_id) == 0 &&
           strcmp(cs_file_name(a->path), cs_file_name(b->path)) == 0;
}
