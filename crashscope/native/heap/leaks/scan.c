#include "heap/leaks/scan.h"

#include "cpython/interpreter.h"
#include "heap/leaks/mappings.h"
#include "heap/leaks/marking.h"
#include "heap/leaks/python_garbage.h"
#include "heap/leaks/roots.h"
#include "heap/leaks/threads.h"
#include "heap/model/devices.h"
#include "heap/model/features.h"
#include "heap/model/python_objects.h"
#include "heap/tables/blocks.h"
#include "heap/track/mappings.h"
#include "state/dump_lock.h"
#include "target/modules.h"

struct job {
    struct cs_profile *profile;
    const struct cs_scan_request *request;
    struct cs_thread_view this_thread;
};

static struct cs_array threads;

/* Some blocks are never reported, and keep alive what they point to: those with no stack, those
 * from outside the span of the check, and Python's objects if we cannot judge them. We cannot in a
 * free-threaded build that has not just collected, because its collector keeps no lists, and so
 * garbage that it has yet to find would seem lost. */
static void mark_from_exempt_blocks(const struct job *job) {
    uint32_t collected_at = job->request->collected_at;
    bool objects_exempt =
        !job->profile->objects_followed || (cs_python.free_threaded && !collected_at);
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&cs_marking.index, &at);) {
        struct cs_block block = cs_block_at(at);
        if (cs_mark_at(at) == CS_UNMARKED &&
            (!block.allocated || block.checkpoint < job->profile->checkpoint ||
             (collected_at && block.checkpoint >= collected_at) ||
             (objects_exempt && block.family == CS_FAMILY_PYTHON)))
            cs_mark_from_pointer(block.start);
    }
}

static void sum_lost_objects(struct cs_profile *profile) {
    for (struct cs_position at = {NULL, NULL}; cs_index_next(&cs_marking.index, &at);) {
        if (cs_mark_at(at) != CS_LOST_DIRECTLY) continue;
        struct cs_block block = cs_block_at(at);
        if (cs_object_in_block(&block))
            cs_totals_add(&profile->lost_objects, block.allocated, 0, 1);
    }
}

/* Whether unreachable containers must be told apart into garbage and leaks, for want of a
 * collection. */
static bool judges_garbage(const struct job *job) {
    return !job->request->collected_at && cs_python.frames_known && !cs_python.free_threaded &&
           job->profile->objects_followed;
}

static bool start_marking(const struct job *job) {
    bool is_collected = job->request->collected_at && cs_python.frames_known;
    cs_marking = (struct cs_marking){.ignores_collector = judges_garbage(job) || is_collected};
    if (cs_python.start) cs_marking.int_type = cs_module_symbol(NULL, "PyLong_Type");
    if (cs_python.frames_known) cs_marking.dict_type = cs_module_symbol(NULL, "PyDict_Type");
    cs_unmark_mappings();
    return cs_index_build(&cs_marking.index);
}

/* One pass, for which the threads have been listed. */
static bool find_lost(const struct job *job) {
    struct cs_profile *profile = job->profile;
    cs_totals_free(&profile->lost);
    cs_mappings_read();
    cs_devices_note();
    if (!cs_mapping_count) return false;
    if (cs_marking.suspects) cs_mark_from_reached();
    cs_mark_from_pointer(job->request->held_pointer);
    cs_mark_from_roots(threads.items, threads.count, profile->objects_followed);
    mark_from_exempt_blocks(job);
    if (judges_garbage(job)) cs_judge_containers(&profile->lost);
    cs_mark_lost(&profile->lost);
    cs_sum_lost_mappings(profile);
    return !cs_marking.failed;
}

/* The first pass may miss a pointer that a running thread moves, or that a waiting one has in a
 * register. Halting a thread can interrupt its system call, so only the second pass does. */
static bool confirm_losses(const struct job *job) {
    if (!cs_suspect_lost_blocks()) return false;
    cs_suspect_lost_mappings(job->profile);
    if (!cs_scan_halt_threads(&threads, &job->this_thread) || !find_lost(job)) return false;
    sum_lost_objects(job->profile);
    return true;
}

static void scan_frozen(void *argument) {
    const struct job *job = argument;
    struct cs_profile *profile = job->profile;
    cs_profile_take(profile, false);
    if (!start_marking(job) || !cs_scan_list_threads(&threads, &job->this_thread) ||
        !find_lost(job))
        return;
    cs_measure_unseen_memory(profile);
    cs_os_release_threads();
    profile->scanned = !profile->lost.sums.count || confirm_losses(job);
}

static void end_marking(void) {
    cs_index_free(&cs_marking.index);
    cs_array_free(&cs_marking.pending);
    cs_totals_free(&cs_marking.leaked_in_garbage);
    cs_own_unmap(cs_marking.suspects, sizeof *cs_marking.suspects);
    cs_marking.suspects = NULL;
    cs_array_free(&threads);
}

/* If the scan faults, it is abandoned and the program goes on. */
static void scan_isolated(void *argument) {
    const struct job *job = argument;
    job->profile->scanned = false;
    if (!cs_tracked_mappings_hold()) return;
    if (cs_blocks_freeze()) {
        if (cs_heap_has(CS_TRACKS)) cs_os_attempt(scan_frozen, argument, 0);
        cs_os_release_threads();
        cs_blocks_thaw();
    }
    cs_tracked_mappings_release();
    if (!job->profile->scanned) cs_totals_free(&job->profile->lost);
    end_marking();
}

CS_NOINLINE void cs_scan(struct cs_profile *profile, const struct cs_scan_request *request) {
    __builtin_unwind_init(); /* saves the callers' registers where a walk finds them */
    struct job job = {profile, request, .this_thread.id = 0};
    cs_scan_view_caller(&job.this_thread, request->collected_at, request->dead_function);
    profile->objects_followed = request->objects_followed;
    uint64_t held = cs_dump_lock();
    cs_os_run_isolated(scan_isolated, &job);
    cs_dump_unlock(held);
}
