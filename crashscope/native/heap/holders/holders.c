#include "heap/holders/holders.h"

#include "heap/model/devices.h"
#include "heap/profile/history.h"
#include "heap/profile/pressure.h"
#include "heap/stacks/sites.h"
#include "heap/tables/mapped.h"
#include "heap/tables/stack_tree.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "state/isolation.h"
#include "state/services.h"

enum {
    SMALL_HEAP = 128 << 10, /* no less growth is a finding */
    SMALL_SITE = 4 << 10,
    MUCH_MAPPED = 8 << 20,
    MOST_SITES = 200,
    MOST_HOLDERS = 2000,
    /* A node takes 16 bytes. A process that is near its limit has little to spare. */
    MOST_NODES = 1 << 21,
    MOST_NODES_NEAR_LIMIT = 1 << 18,
    SHORTEST_LIMIT_MS = 600,
    LONGEST_LIMIT_MS = 3000,
};

struct cs_array cs_holders;

static struct schedule {
    uint64_t ended_ms, cost_ms, bytes; /* of the monitor's last search */
} schedule;

struct job {
    struct cs_profile *profile;
    struct cs_caller caller;
    struct cs_search search;
    struct cs_code_names names;
    struct cs_array native_frames, found;
};

static uintptr_t users_line(cs_stack_id stack) {
    while (stack && cs_node_of(stack)->kind != CS_NODE_USER_LOCATION)
        stack = cs_node_of(stack)->caller;
    return stack ? cs_node_of(stack)->frame : 0;
}

/* Whether the interpreter allocated this for itself, with no Python code running. */
static bool is_interpreters(cs_stack_id stack) {
    if (!cs_python_contains(cs_node_of(stack)->frame)) return false;
    while (stack && cs_node_of(stack)->kind == CS_NODE_NATIVE) stack = cs_node_of(stack)->caller;
    return !stack;
}

/* Seeks the largest sites, and those of a line that fills a linked allocator, whose few small
 * objects may own all that memory. Nothing can be done about what imports and the interpreter keep.
 * Returns the bytes at stake. */
static uint64_t seek_sites(struct job *job) {
    struct cs_totals sites = {.incomplete = false}, mapping_lines = sites;
    const struct cs_totals *mapped = &job->profile->in_mappings;
    for (size_t i = 0; i < mapped->sums.count; i++)
        cs_totals_add(&mapping_lines, users_line((cs_stack_id)cs_totals_at(mapped, i)->key),
                      cs_totals_at(mapped, i)->bytes, 0);
    cs_sum_sites(job->profile, &sites, true);
    cs_totals_rank(&sites, SIZE_MAX);
    uint64_t bytes = 0;
    for (size_t i = 0; i < sites.sums.count && job->search.sought.count < 2 * (size_t)MOST_SITES;
         i++) {
        const struct cs_sum *site = cs_totals_at(&sites, i);
        uintptr_t line = mapping_lines.sums.count && site->blocks > 1 ? users_line(site->note) : 0;
        const struct cs_sum *filled = line ? cs_totals_find(&mapping_lines, line) : NULL;
        bool may_own = filled && filled->bytes >= MUCH_MAPPED;
        bool is_large = i < MOST_SITES && site->blocks && site->bytes >= SMALL_SITE;
        if (!may_own && (!is_large || is_interpreters(site->note))) continue;
        cs_search_seek(&job->search, site);
        bytes += may_own ? filled->bytes : site->bytes;
    }
    cs_totals_free(&sites);
    cs_totals_free(&mapping_lines);
    return bytes;
}

/* Only the search for Python's objects reads outside the heap's blocks. */
static void note_devices(void) {
    if (!cs_python.frames_known || cs_os_has_own_filter()) return;
    bool had_lock = cs_dump_lock_is_mine();
    uint64_t held = had_lock ? 0 : cs_dump_lock();
    cs_mappings_read();
    cs_devices_note();
    if (!had_lock) cs_dump_unlock(held);
}

static void search(void *argument) {
    struct job *job = argument;
    if (seek_sites(job) < SMALL_HEAP / 2) {
        cs_totals_free(&job->search.sought_places); /* so that no earlier answer is outdated */
        return;
    }
    note_devices();
    cs_search_from_roots(&job->search, job->caller, &job->native_frames);
    if (!cs_search_is_wanted(&job->search)) return;
    for (size_t i = 0; i < job->search.sought.count; i++)
        cs_add_holders(&job->search, &job->names, &job->native_frames,
                       (struct cs_sought_site *)job->search.sought.items + i, &job->found);
}

/* The limit is of CPU time. NULL if there is nothing to search for, or no memory. */
static struct job *start_job(struct cs_profile *profile, uint64_t limit_ms) {
    struct job *job =
        profile->bytes + cs_mapped_bytes() >= SMALL_HEAP ? cs_own_map(sizeof *job) : NULL;
    if (!job) return NULL;
    job->profile = profile;
    job->names.search = &job->search;
    job->search.checkpoint = profile->checkpoint;
    job->search.most_nodes = cs_pressure.limit.source ? MOST_NODES_NEAR_LIMIT : MOST_NODES;
    job->search.deadline_ms = cs_os_monotonic_ms() + LONGEST_LIMIT_MS;
    job->search.deadline_cpu_us = cs_os_cpu_time_us() + 1000 * limit_ms;
    return job;
}

/* An earlier answer is better if the site has since been emptied, or if this search was cut short
 * before it had seen as much. So it is if the program's end has put the memory out of reach without
 * losing it, as when an exit handler leaves it to the garbage collector. */
static bool is_outdated(const struct cs_holder *old, const struct job *job,
                        const struct cs_totals *lost_sites) {
    const struct cs_search *search = &job->search;
    const struct cs_sum *place = cs_totals_find(&search->sought_places, old->site);
    if (!place || !old->bytes) return !old->bytes;
    const struct cs_sought_site *site = (struct cs_sought_site *)search->sought.items + place->note;
    bool was_let_go = job->profile->scanned && site->reached < old->bytes / 2 &&
                      !cs_totals_find(lost_sites, old->site);
    return !was_let_go && site->bytes >= old->site_bytes / 2 &&
           !(search->is_partial && site->reached <= old->bytes);
}

static void add_if_room(struct cs_array *holders, const struct cs_holder *holder) {
    struct cs_holder *added =
        holders->count < MOST_HOLDERS ? cs_array_add(holders, sizeof *holder) : NULL;
    if (added) *added = *holder;
}

/* It needs the dump lock. */
static void remember(const struct job *job) {
    struct cs_array merged = {.items = NULL};
    struct cs_totals kept = {.incomplete = false}; /* by site; the note says whether it is */
    struct cs_totals lost_sites = {.incomplete = false};
    for (size_t i = 0; i < job->profile->lost.sums.count; i++) {
        cs_stack_id stack = cs_loss_of(cs_totals_at(&job->profile->lost, i)->key).stack;
        cs_totals_add(&lost_sites, cs_site_of(stack), 0, 0);
    }
    const struct cs_holder *old = cs_holders.items, *found = job->found.items;
    for (size_t i = 0; i < cs_holders.count; i++) {
        struct cs_sum *site = cs_totals_add(&kept, old[i].site, 0, 0);
        if (site && !is_outdated(&old[i], job, &lost_sites)) site->note = true;
    }
    for (size_t i = 0; i < job->found.count + cs_holders.count; i++) {
        bool is_old = i >= job->found.count;
        const struct cs_holder *holder = is_old ? &old[i - job->found.count] : &found[i];
        const struct cs_sum *site = cs_totals_find(&kept, holder->site);
        if (is_old == (site && site->note)) add_if_room(&merged, holder);
    }
    cs_totals_free(&kept);
    cs_totals_free(&lost_sites);
    struct cs_array outdated = cs_holders;
    cs_holders = merged;
    cs_array_free(&outdated);
}

static void free_job(struct job *job) {
    cs_search_free(&job->search);
    cs_code_names_free(&job->names);
    cs_array_free(&job->native_frames);
    cs_array_free(&job->found);
    cs_own_unmap(job, sizeof *job);
}

/* An old process rests a hundred times as long as it searches. A young one, or one whose heap has
 * doubled, may not live that long. */
static bool is_due(uint64_t now_ms, uint64_t bytes) {
    enum { FIRST_MS = 500, LEAST_FACTOR = 5, USUAL_FACTOR = 100, USUAL_REST_MS = 10000 };
    uint64_t rested = now_ms - CS_MIN(now_ms, schedule.ended_ms);
    uint64_t usual = CS_MAX(schedule.cost_ms * USUAL_FACTOR, (uint64_t)USUAL_REST_MS);
    if (now_ms < FIRST_MS || bytes < schedule.bytes + SMALL_HEAP / 2 ||
        rested < schedule.cost_ms * LEAST_FACTOR)
        return false;
    return bytes / 2 > schedule.bytes || rested >= CS_MIN(usual, now_ms / 3);
}

void cs_holders_follow(struct cs_profile *profile, const _Atomic uint32_t *session,
                       uint32_t own_session) {
    enum { LIMITS_PER_UPTIME = 10 };
    uint64_t bytes = profile->bytes + cs_mapped_bytes(), started_ms = cs_os_monotonic_ms();
    bytes -= CS_MIN(bytes, profile->import_bytes); /* which never go on growing */
    schedule.bytes = CS_MIN(schedule.bytes, bytes);
    if (!is_due(profile->time_ms, bytes)) return;
    uint64_t limit_ms = CS_MAX(profile->time_ms / LIMITS_PER_UPTIME, (uint64_t)SHORTEST_LIMIT_MS);
    struct job *job = start_job(profile, limit_ms);
    if (!job) return;
    uint64_t cpu_us = cs_os_cpu_time_us();
    job->search.session = session;
    job->search.own_session = own_session;
    search(job);
    uint64_t held = cs_dump_lock();
    if (cs_search_is_wanted(&job->search)) remember(job);
    cs_dump_unlock(held);
    free_job(job);
    schedule = (struct schedule){profile->time_ms + cs_os_monotonic_ms() - started_ms,
                                 (cs_os_cpu_time_us() - cpu_us) / 1000, bytes};
}

void cs_holders_find(struct cs_profile *profile, struct cs_caller caller) {
    struct job *job = start_job(profile, LONGEST_LIMIT_MS);
    if (!job) return;
    job->caller = caller;
    if (cs_os_attempt(search, job, 0) == CS_ATTEMPT_DONE) remember(job);
    free_job(job);
}

struct ending {
    struct cs_profile *profile;
    struct cs_caller caller;
};

static void find_isolated(void *argument) {
    const struct ending *ending = argument;
    cs_holders_find(ending->profile, ending->caller);
}

CS_NOINLINE void cs_holders_find_at_end(struct cs_profile *profile) {
    struct ending ending = {profile, CS_CALLER()};
    uint64_t held = cs_dump_lock();
    cs_os_run_isolated(find_isolated, &ending);
    cs_dump_unlock(held);
}

void cs_holders_forget(void) {
    cs_array_free(&cs_holders);
    schedule = (struct schedule){.bytes = 0};
}
