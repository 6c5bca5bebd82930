#include "target/mappings.h"

#include "os/spill.h"

enum {
    FIXED_MAPPINGS = 2048,   /* Python with its scientific libraries has about a thousand */
    MOST_MAPPINGS = 1 << 16, /* the default limit of Linux */
    FIXED_PATH_BYTES = 32 << 10,
    MOST_PATH_BYTES = 1 << 20,
};

CS_SPILL_ARRAY(list, struct cs_mapping, FIXED_MAPPINGS, MOST_MAPPINGS);
CS_SPILL_ARRAY(paths, char, FIXED_PATH_BYTES, MOST_PATH_BYTES);
static size_t paths_used;
static const struct cs_fault *crash;

struct cs_mapping *cs_mappings = list_fixed;
size_t cs_mapping_count;
bool cs_mappings_are_partial;

void cs_mappings_clear(void) {
    cs_mapping_count = paths_used = 0;
    cs_mappings_are_partial = false;
}

/* The mappings of one file follow each other, and share one copy of its path. */
static const char *keep_path(const char *path) {
    const char *last = cs_mapping_count ? cs_mappings[cs_mapping_count - 1].path : "";
    size_t size = strlen(path) + 1, at = paths_used;
    if (!*path) return "";
    if (strcmp(last, path) == 0) return last;
    if (at < FIXED_PATH_BYTES && at + size > FIXED_PATH_BYTES) at = FIXED_PATH_BYTES;
    if (!cs_spill_at(&paths, at + size - 1)) return "";
    paths_used = at + size;
    return memcpy(cs_spill_at(&paths, at), path, size);
}

static bool is_near(const struct cs_mapping *mapping, uintptr_t address) {
    enum { REACH = 64 << 10 }; /* as far as an overrun or an overflowing stack usually gets */
    return cs_within(address, mapping->start - REACH, mapping->end + REACH);
}

static bool explains_crash(const struct cs_mapping *mapping) {
    return mapping->access[2] == 'x' || mapping->path[0] == '[' ||
           (crash && (is_near(mapping, crash->address) ||
                      is_near(mapping, crash->registers.value[CS_REGISTER_SP])));
}

/* A process that has used up its memory or its number of mappings cannot spill. The last static
 * places are then kept for the mappings that explain a crash. */
static bool has_room_for(const struct cs_mapping *mapping) {
    enum { KEPT_PLACES = 256 };
    if (cs_mappings != list_fixed) return cs_mapping_count < MOST_MAPPINGS;
    if (cs_mapping_count < FIXED_MAPPINGS - KEPT_PLACES) return true;
    if (!cs_mappings_are_partial && cs_spill_mapping(&list)) {
        cs_mappings = memcpy(cs_spill_mapping(&list), list_fixed, sizeof list_fixed);
        return true;
    }
    cs_mappings_are_partial = true;
    return cs_mapping_count < FIXED_MAPPINGS && explains_crash(mapping);
}

static void append(struct cs_mapping mapping) {
    if (mapping.start >= mapping.end || !has_room_for(&mapping)) return;
    mapping.path = keep_path(mapping.path);
    cs_mappings[cs_mapping_count++] = mapping;
}

void cs_mappings_add(struct cs_mapping mapping) {
    /* A running program changes its mappings while we read them. */
    if (cs_mapping_count && mapping.start < cs_mappings[cs_mapping_count - 1].end) return;
    /* The kernel merges the mapping of a spilled array with its neighbours. */
    for (uintptr_t start, end;
         !CS_OUTSIDE && cs_spill_next_range(mapping.start, &start, &end) && start < mapping.end;
         mapping.start = end) {
        struct cs_mapping before = mapping;
        before.end = start;
        append(before);
    }
    append(mapping);
}

void cs_mappings_read_for(const struct cs_fault *fault) {
    crash = fault;
    cs_mappings_collect();
    if (cs_mappings_are_partial && !crash) cs_mappings_clear();
    crash = NULL;
}

void cs_mappings_read(void) { cs_mappings_read_for(NULL); }
