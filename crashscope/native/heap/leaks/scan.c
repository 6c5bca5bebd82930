#include "heap/leaks/scan.h"

#include "cpython/frames.h"
#include "heap/leaks/marking.h"
#include "heap/leaks/python_garbage.h"
#include "heap/leaks/roots.h"
#include "heap/model/devices.h"
#include "heap/model/features.h"
#include "heap/model/python_objects.h"
#include "heap/tables/blocks.h"
#include "heap/track/resources.h"
#include "os/os.h"
#include "state/dump_lock.h"
#include "target/modules.h"
#include "unwind/signal_frame.h"
#include "unwind/walk.h"

struct job {
    struct cs_profile *profile;
    const struct cs_scan_request *request;
    struct cs_thread_view this_thread;
};

static struct cs_array threads;

static void read_nothing(const struct cs_thread_view *view) { (void)view; }

static bool list_threads(const struct job *job, bool halt) {
    size_t others = cs_os_list_threads(halt);
    if (!cs_array_reserve(&threads, (others + 1) * sizeof job->this_thread)) return false;
    struct cs_thread_view *views = threads.items;
    views[0] = job->this_thread;
    threads.count = 1;
    for (size_t i = 0; i < others; i++) {
        struct cs_thread_view *view = &views[threads.count];
        if (!cs_os_view_thread(i, view, read_nothing)) continue;
        uintptr_t *sp = &view->registers.value[CS_REGISTER_SP];
        *sp = view->registers.known ? *sp - CS_RED_ZONE : 0;
        threads.count++;
    }
    return true;
}

static bool knows_all_registers(void) {
    const struct cs_thread_view *views = threads.items;
    for (size_t i = 1; i < threads.count; i++)
        if ((views[i].registers.known & CS_CALLEE_SAVED) != CS_CALLEE_SAVED) return false;
    return true;
}

/* A thread that is just leaving a signal handler, such as ours, cannot be halted for a moment. */
static bool halt_threads(const struct job *job) {
    enum { TRIES = 6, FIRST_PAUSE_US = 1000 };
    for (unsigned tries = 1; list_threads(job, true); tries++) {
        if (knows_all_registers() || tries == TRIES) return true;
        cs_os_release_threads();
        cs_os_sleep_us((unsigned)FIRST_PAUSE_US << tries);
    }
    return false;
}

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

static bool holds_a_block(const struct cs_tracked_mapping *mapping) {
    struct cs_position at = cs_index_floor(&cs_marking.index, mapping->end - 1);
    return at.item && cs_block_at(at).start >= mapping->start &&
           cs_block_at(at).state == CS_BLOCK_LIVE;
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

/* An allocator or a pool that we cannot see into shows as mappings that are in use but hold no
 * block. Lost mappings are left out, since they are reported as such. */
static void measure_mapped_memory(struct cs_profile *profile) {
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

static void sum_lost_mappings(struct cs_profile *profile) {
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        if (is_lost(mapping, profile))
            cs_profile_add_loss(&profile->lost, CS_LOSS_MAPPING, mapping->stack,
                                mapping->end - mapping->start, mapping->checkpoint);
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
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        mapping->reached = false;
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
    sum_lost_mappings(profile);
    return !cs_marking.failed;
}

/* Halting a thread can interrupt its system call, so it is done only to confirm a loss: a running
 * thread may move a pointer past the scan, and a waiting one may have it in a register. */
static bool confirm_losses(const struct job *job) {
    if (!cs_doubt_losses()) return false;
    for (struct cs_tracked_mapping *mapping = NULL; cs_tracked_mapping_next(&mapping);)
        if (is_lost(mapping, job->profile))
            cs_suspects_add(cs_marking.suspects, mapping->start, mapping->end);
    if (!halt_threads(job) || !find_lost(job)) return false;
    sum_lost_objects(job->profile);
    return true;
}

static void scan_frozen(void *argument) {
    const struct job *job = argument;
    struct cs_profile *profile = job->profile;
    cs_profile_take(profile, false);
    if (!start_marking(job) || !list_threads(job, false) || !find_lost(job)) return;
    measure_mapped_memory(profile);
    cs_os_release_threads();
    profile->scanned = !profile->lost.sums.count || confirm_losses(job);
}

static void end_marking(void) {
    cs_index_free(&cs_marking.index);
    cs_array_free(&cs_marking.pending);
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

/* An address in the frame of the innermost call of the interpreter loop, or 0. */
static uintptr_t python_anchor(void) {
    uintptr_t state = cs_python.frames_known ? cs_python.this_thread_state() : 0;
    if (!state) return 0;
    struct cs_python_walk walk = cs_python_walk_from(state);
    return cs_python_walk_step(&walk) ? walk.anchor : 0;
}

/* Finds where the live part of this thread's stack begins. The frames of exit(), of ctypes and our
 * own are skipped, because their unused slots still hold pointers from earlier calls. So is that of
 * the interpreter loop, which keeps its true references in Python frames and only stale copies
 * here. The dead function is looked for only a few frames up, since it calls us almost directly. */
static CS_NOINLINE void view_caller(struct cs_thread_view *view,
                                    const struct cs_scan_request *request) {
    enum { DEEPEST = 16 };
    struct cs_walk walk = cs_walk_from_caller(CS_CALLER());
    while (cs_is_own_code(walk.registers.pc) && cs_walk_step(&walk)) {}
    /* Called by our signal handler, the scan starts from the code that was interrupted. */
    bool interrupted = cs_signal_frame_offset(walk.registers.pc) && cs_walk_step(&walk);
    cs_os_view_this_thread(view);
    view->registers = walk.registers;
    if (interrupted) view->registers.value[CS_REGISTER_SP] -= CS_RED_ZONE;
    uintptr_t anchor = request->collected_at ? python_anchor() : 0;
    while (cs_walk_sp(&walk) <= anchor && cs_walk_step(&walk) && walk.found_by == CS_BY_TABLES)
        view->registers = walk.registers;
    for (int depth = 0; request->dead_function && depth < DEEPEST; depth++) {
        bool is_dead = cs_walk_function(&walk) == request->dead_function;
        if (!cs_walk_step(&walk)) return;
        if (!is_dead) continue;
        while (cs_is_own_code(walk.registers.pc) && cs_walk_step(&walk)) {}
        view->registers = walk.registers;
        return;
    }
}

CS_NOINLINE void cs_scan(struct cs_profile *profile, const struct cs_scan_request *request) {
    __builtin_unwind_init(); /* saves the callers' registers where a walk finds them */
    struct job job = {profile, request, .this_thread.id = 0};
    view_caller(&job.this_thread, request);
    profile->objects_followed = request->objects_followed;
    uint64_t held = cs_dump_lock();
    cs_os_run_isolated(scan_isolated, &job);
    cs_dump_unlock(held);
}
