/* The records of a dump on the heap as a whole. docs/heap-records.md has them. */
#include "capture/format/records.h"
#include "capture/sections/heap_sites.h"
#include "capture/sections/losses.h"
#include "capture/sections/sections.h"
#include "capture/sections/tracked_stacks.h"
#include "cpython/interpreter.h"
#include "heap/account/account.h"
#include "heap/check/guards.h"
#include "heap/check/misuse.h"
#include "heap/holders/holders.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/profile/pressure.h"
#include "heap/track/mapped_memory.h"
#include "state/services.h"
#include "state/settings.h"

static bool is_final(const struct cs_profile *profile) {
    return strcmp(profile->occasion, "running") != 0;
}

/* A leak check looks only for leaks, so nothing else can be missing from it. */
static void add_unchecked(const struct cs_profile *profile) {
    bool is_whole_run = strcmp(profile->occasion, "checkpoint") != 0;
    const struct {
        const char *name;
        bool applies;
    } gaps[] = {
        {"malloc", cs_os_malloc_is_replaced()},
        {"objects", profile->scanned && cs_python.start && !profile->objects_followed},
        {"frees", is_whole_run && !cs_heap_has(CS_JUDGES_FREES)},
        {"guards", is_whole_run && cs_guards_were_refused()},
        {"unguarded", is_whole_run && cs_guards_fell_short()},
        {"sampled", is_whole_run && cs_objects_were_sampled()},
        {"misuse", is_whole_run && cs_misuse_was_dropped()},
        {"growth", is_whole_run && cs_os_services_were_lost()},
    };
    for (size_t i = 0; i < CS_COUNT(gaps); i++)
        if (gaps[i].applies) CS_TEXT_ADD(cs_field_item("unchecked"), gaps[i].name);
}

static void write_summary(const struct cs_profile *profile) {
    /* Less than this is not worth a stack, whatever the size of the heap. */
    enum { LEAST_MAPPED = 64 << 10 };
    bool has_mapped = profile->mapped_bytes >= LEAST_MAPPED;
    uint32_t mapped_by = has_mapped ? cs_write_tracked_stack(profile->mapped_by) : 0;
    cs_record("heap");
    cs_field_text("occasion", profile->occasion);
    cs_field_size("time-ms", profile->time_ms);
    cs_field_totals(profile->bytes, profile->blocks);
    cs_field_size("resident", profile->resident.bytes);
    if (profile->resident.anonymous) cs_field_size("anonymous", profile->resident.anonymous);
    cs_field_decimal("scanned", profile->scanned);
    if (CS_OUTSIDE || profile->is_estimate)
        cs_field_decimal("estimated", true);
    else
        add_unchecked(profile);
    if (has_mapped) cs_field_size("mapped", profile->mapped_bytes);
    cs_field_stack("mapped-by", mapped_by);
    cs_record_end();
}

static void write_account(const struct cs_profile *profile) {
    static const char *const names[] = {[CS_MEMORY_ALLOCATOR] = "heap",
                                        [CS_MEMORY_LINKED_ALLOCATORS] = "allocators",
                                        [CS_MEMORY_MAPPINGS] = "mappings",
                                        [CS_MEMORY_FILES] = "files",
                                        [CS_MEMORY_GLOBALS] = "globals",
                                        [CS_MEMORY_STACKS] = "stacks",
                                        [CS_MEMORY_OWN] = "own"};
    if (!profile->has_account) return;
    cs_record("account");
    for (size_t kind = 0; kind < CS_COUNT(names); kind++)
        cs_field_size(names[kind], profile->account[kind]);
    cs_field_size("untouched", profile->untouched);
    cs_field_size("inherited",
                  profile->older_bytes - CS_MIN(profile->older_untouched, profile->older_bytes));
    cs_record_end();
}

static void write_pressure(void) {
    if (!cs_pressure.limit.source) return;
    cs_record("memory-limit");
    cs_field_text("source", cs_pressure.limit.source);
    cs_field_size("bytes", cs_pressure.limit.bytes);
    cs_field_size("used", cs_pressure.limit.used);
    cs_field_size("untouched", cs_pressure.untouched);
    cs_field_size("rate", cs_pressure.bytes_per_second);
    cs_record_end();
}

static void write_profile(struct cs_profile *profile) {
    write_summary(profile);
    write_account(profile);
    if (!is_final(profile)) write_pressure();
    cs_write_leaks(profile);
    if (is_final(profile)) cs_write_open_descriptors(profile);
    cs_write_tracked_sites(profile);
}

void cs_write_heap(const struct cs_trigger *trigger) {
    static struct cs_profile own; /* outlasts a step that is abandoned */
    const struct cs_dump_request *request = trigger->request;
    if (cs_heap_has(CS_PROFILES) && cs_heap.failure) cs_note(cs_heap.failure);
    if (!CS_OUTSIDE && request && request->profile) {
        if (request->profile->taken) write_profile(request->profile);
        return;
    }
    own.occasion = "running";
    if (!CS_OUTSIDE && cs_heap_has(CS_TRACKS)) {
        if (request) { /* these take locks, which a crash must not wait for */
            cs_mapped_measure();
            cs_account_take(&own);
        }
        cs_profile_take(&own, false);
        /* A dump for a limit that is near has no time to spare. */
        if (request && !request->without_threads) cs_holders_find(&own, request->caller);
        write_profile(&own);
    } else if (cs_heap_has(CS_SAMPLES)) {
        cs_profile_estimate(&own);
        write_summary(&own);
        write_pressure();
        cs_write_estimated_sites(&own, request && !request->timeout_ms);
    }
    cs_profile_free(&own);
}
