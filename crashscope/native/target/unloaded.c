#include "target/unloaded.h"

#include "os/os.h"
#include "state/published.h"

/* Each takes more than a kilobyte in every process, and a stale pointer is mostly a recent one. */
enum { REMEMBERED = 32 };

_Atomic uint32_t cs_unload_count;
static struct cs_module_facts unloaded[REMEMBERED];

void cs_note_unloaded(const struct cs_module_facts *facts) {
    struct cs_module_facts *kept = &unloaded[cs_unload_count++ % REMEMBERED];
    char path[CS_PATH_SIZE];
    *kept = *facts;
    cs_make_absolute(path, facts->path);
    cs_copy_string(kept->path, path, sizeof kept->path);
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

CS_PUBLISH(unload_count, cs_unload_count);
CS_PUBLISH(unloaded, unloaded);

void cs_unloaded_fetch(void) {
    CS_FETCH(unload_count, cs_unload_count);
    CS_FETCH(unloaded, unloaded);
    for (struct cs_module_facts *each = unloaded; each < unloaded + REMEMBERED; each++)
        each->build_id[sizeof each->build_id - 1] = each->path[sizeof each->path - 1] =
            each->pdb[0] = '\0';
}
