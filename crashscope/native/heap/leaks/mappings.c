#include "heap/leaks/mappings.h"

#include "heap/leaks/marking.h"
#include "heap/track/mappings.h"

static bool holds_a_block(const struct cs_tracked_mapping *mapping) {
    struct cs_position at = cs_index_floor(&cs_marking.index, mapping->start - 1);
    while (cs_index_next(&cs_marking.index, &at) && cs_granule_at(at) < mapping->end)
        if (cs_mark_at(at) != CS_NOT_LIVE) return true;
    return false;
}

static uint64_t written_bytes;

static void add_written(uintptr_t start, uintptr_t end) { written_bytes += end - start; }

/* An allocator reserves a wide range and opens parts of it, which the system then lists apart. */
static uint64_t anonymous_bytes_written(const struct cs_tracked_mapping *tracked) {
    written_bytes = 0;
    for (const struct cs_mapping *part = cs_mapping_at(tracked->start);
         part && part < cs_mappings + cs_mapping_count && part->start < tracked->end; part++)
        if (part->access[1] == 'w' && part->access[3] == 'p' && *part->path != '/')
            cs_os_each_written_range(part, CS_MAX(part->start, tracked->start),
                                     CS_MIN(part->end, tracked->end), add_written);
    return written_bytes;
}

/* Lost mappings are left out, since they are reported as such. */
void cs_measure_unseen_memory(struct cs_profile *profile) {
    uint64_t fullest = 0;
    profile->mapped_bytes = 0;
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);) {
        if ((mapping->stack && !mapping->reached) || mapping->holds_objects ||
            mapping->checkpoint < profile->checkpoint || holds_a_block(mapping))
            continue;
        uint64_t bytes = anonymous_bytes_written(mapping);
        profile->mapped_bytes += bytes;
        if (bytes <= fullest || !mapping->stack) continue;
        fullest = bytes;
        profile->mapped_by = mapping->stack;
    }
}

static bool is_lost(const struct cs_tracked_mapping *mapping, const struct cs_profile *profile) {
    return !mapping->reached && mapping->stack && mapping->checkpoint >= profile->checkpoint &&
           cs_mapping_at(mapping->start) && !holds_a_block(mapping);
}

void cs_sum_lost_mappings(struct cs_profile *profile) {
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        if (is_lost(mapping, profile))
            cs_profile_add_loss(&profile->lost, CS_LOSS_MAPPING, mapping->stack,
                                mapping->end - mapping->start, mapping->checkpoint);
}

void cs_unmark_mappings(void) {
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        mapping->reached = false;
}

void cs_suspect_lost_mappings(const struct cs_profile *profile) {
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);) {
        if (is_lost(mapping, profile))
            cs_suspects_add(cs_marking.suspects, mapping->start, mapping->end);
        else
            mapping->reached = true; /* the second pass would overlook the pointers to it */
    }
}
