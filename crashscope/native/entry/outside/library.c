#include "entry/outside/library.h"

#include "capture/sections/sections.h"
#include "cpython/authors.h"
#include "heap/model/features.h"
#include "heap/profile/history.h"
#include "heap/recent/recent.h"
#include "heap/sample/peak.h"
#include "heap/stacks/locations.h"
#include "heap/tables/mapped.h"
#include "heap/tables/samples.h"
#include "heap/tables/stack_tree.h"
#include "state/isolation.h"
#include "state/published.h"
#include "state/settings.h"
#include "target/memory.h"
#include "target/outside/target.h"
#include "unwind/walk.h"

static void fetch_settings(void) {
    static struct cs_settings theirs;
    static char level[16];
    CS_FETCH(settings, theirs);
    cs_peek_string(level, (uintptr_t)theirs.heap_level, sizeof level);
    cs_settings.heap_level = *level ? level : NULL;
    cs_settings.interposed = memchr(&theirs.interposed, true, 1); /* a bool may be forged too */
    /* The clock of a core file has stopped. */
    cs_settings.started_ms = cs_outside->id_in_proc ? theirs.started_ms : 0;
}

/* A core file does not tell the resident memory or the time, which a profile needs. The samples are
 * kept at every level, and so stand in for the tracker's far larger tables. */
static void fetch_heap(void) {
    CS_FETCH(heap, cs_heap);
    cs_heap =
        (struct cs_heap){.features = cs_outside->id_in_proc ? cs_heap.features & CS_SAMPLES : 0};
    if (!cs_heap_has(CS_SAMPLES)) return;
    cs_stack_tree_fetch();
    cs_samples_fetch();
    cs_mapped_fetch();
    cs_peak_fetch();
    cs_history_fetch();
}

/* A running process goes on adding to its tables, so each is read after those that refer to it. */
static void fetch_tables(void *unused) {
    (void)unused;
    cs_outside_free_fetched();
    fetch_settings();
    cs_annotations_fetch();
    cs_authors_fetch();
    cs_recent_fetch();
    fetch_heap();
    cs_outside_forget_writable();
    cs_unloaded_fetch();
    cs_locations_fetch();
}

/* Another version may lay its tables out differently. */
static void find_library(void *is_same_version) {
    uintptr_t function = cs_module_symbol(NULL, "crashscope_install");
    struct cs_module library;
    if (function && cs_module_at(function, &library)) cs_outside_library = library;
    char version[sizeof cs_version];
    CS_FETCH(version, version);
    *(bool *)is_same_version = memcmp(version, cs_version, sizeof version) == 0;
}

void cs_adopt_library(void) {
    bool is_same = false;
    cs_os_attempt(find_library, &is_same, 0);
    cs_outside_has_tables = is_same && cs_os_attempt(fetch_tables, NULL, 0) == CS_ATTEMPT_DONE;
    if (cs_outside_has_tables) return;
    /* With no library, nothing is read, and so this cannot be abandoned half way. */
    struct cs_module library = cs_outside_library;
    cs_outside_library = (struct cs_module){.start = 0};
    fetch_tables(NULL);
    cs_outside_library = library;
}

bool cs_is_librarys_thread(const struct cs_registers *registers) {
    enum { STARTING_FRAMES = 2 }; /* those of the C library, at the root of any thread */
    struct cs_walk walk = cs_walk_from(registers, CS_BY_CONTEXT);
    while (cs_is_own_code(walk.registers.pc) && cs_walk_step(&walk)) {}
    if (!walk.depth) return false;
    for (int count = 0; count < STARTING_FRAMES && cs_walk_step(&walk);) count++;
    return walk.at_root;
}
