#include "heap/track/mapped_memory.h"

#include <errno.h>

#include "cpython/interpreter.h"
#include "heap/model/features.h"
#include "heap/sample/sampler.h"
#include "heap/tables/mapped.h"
#include "heap/track/mappings.h"
#include "heap/track/sightings.h"
#include "os/fork.h"
#include "os/lock.h"
#include "os/os.h"
#include "os/residency.h"

enum {
    GLANCE_INTERVAL_US = 200, /* a glance at the resident size takes some 5 microseconds */
    REST_FACTOR = 30,         /* small changes are measured only so often, */
    BURST = 8,                /* but a rest saves up for this many */
    /* A change is large if it has so many bytes for each microsecond that measuring takes. To touch
     * them has then taken the program ten times as long. */
    LARGE_BYTES_PER_US = 40 << 10,
};

/* CS_PIECE_SIZE bytes of a linked allocator's mappings, of which `bytes` are resident. */
struct piece {
    uintptr_t start;
    uint32_t bytes;
    cs_stack_id stack; /* 0 if it is the parent process's */
    bool is_settled;   /* else it counts for the last use only until the next one comes */
};

static cs_lock lock;

/* For each linked allocator, the latest call of its library that we know of. */
static struct use {
    _Atomic uint64_t time_us;
    _Atomic uintptr_t python_thread;
    _Atomic cs_stack_id stack;
    atomic_bool is_sighting;
} last_uses[CS_MOST_LINKED_ALLOCATORS + 1];
static _Atomic uint64_t next_glance_us;
static uint64_t rested_us;

static struct last_measurement {
    struct cs_array pieces; /* in order of address */
    uint64_t cost_us, resident;
    uint64_t unsettled; /* a bit for each allocator that has such pieces */
} last;

struct measuring {
    unsigned settling; /* the allocator whose use this is, or 0 */
    const struct cs_tracked_mapping *mapping;
    cs_stack_id user; /* of the mapping's new pieces */
    size_t next_old;
    struct last_measurement result;
    struct cs_totals by_stack;
};

static const struct piece *old_piece_at(struct measuring *measuring, uintptr_t start) {
    const struct piece *old = last.pieces.items;
    size_t *next = &measuring->next_old;
    while (*next < last.pieces.count && old[*next].start < start) ++*next;
    return *next < last.pieces.count && old[*next].start == start ? &old[*next] : NULL;
}

static void count_piece(uintptr_t start, size_t bytes, void *state) {
    struct measuring *measuring = state;
    unsigned allocator = measuring->mapping->linked_allocator;
    struct piece piece = {start, (uint32_t)bytes, measuring->user,
                          allocator == measuring->settling};
    if (allocator) {
        /* A piece changes hands if most of its pages are new. */
        const struct piece *old = old_piece_at(measuring, start);
        if (old && old->is_settled && bytes <= (size_t)old->bytes * 2) piece = *old;
        piece.bytes = (uint32_t)bytes;
        struct piece *kept = cs_array_add(&measuring->result.pieces, sizeof *kept);
        if (kept) *kept = piece;
        measuring->result.unsettled |= (uint64_t)!piece.is_settled << allocator;
    }
    if (piece.stack) cs_totals_add(&measuring->by_stack, piece.stack, bytes, 0);
}

static void measure(unsigned settling) {
    uint64_t start_us = cs_os_cpu_time_us();
    struct cs_array mappings = {.items = NULL};
    struct measuring measuring = {.settling = settling};
    if (!cs_copy_measured_mappings(&mappings) || !(mappings.count || cs_mapped_bytes())) return;
    measuring.result.resident = cs_os_resident().bytes;
    for (size_t i = mappings.count; i--;) {
        measuring.mapping = (struct cs_tracked_mapping *)mappings.items + i;
        bool is_parents = measuring.mapping->checkpoint < cs_heap.own_checkpoint;
        if (is_parents && !measuring.mapping->linked_allocator) continue;
        cs_stack_id use = last_uses[measuring.mapping->linked_allocator].stack;
        measuring.user = use ? cs_stack_into_linked_allocator(use) : measuring.mapping->maker;
        cs_os_each_resident_piece(measuring.mapping->start, measuring.mapping->end, count_piece,
                                  &measuring);
    }
    cs_sampler_note_peak();
    cs_mapped_publish(&measuring.by_stack);
    cs_totals_free(&measuring.by_stack);
    cs_array_free(&mappings);
    cs_array_free(&last.pieces);
    measuring.result.cost_us = cs_os_cpu_time_us() - start_us;
    last = measuring.result;
}

static bool is_worth_measuring(unsigned allocator, uint64_t now_us) {
    if (last.unsettled >> allocator & 1) return true;
    uint64_t resident = cs_os_resident().bytes;
    uint64_t change = CS_MAX(resident, last.resident) - CS_MIN(resident, last.resident);
    if (change < CS_PIECE_SIZE) return false;
    if (change >= last.cost_us * LARGE_BYTES_PER_US) return true;
    if (now_us < rested_us) return false;
    uint64_t rest = last.cost_us * REST_FACTOR;
    rested_us = CS_MAX(rested_us, now_us - CS_MIN(now_us, BURST * rest)) + rest;
    return true;
}

/* Gives the allocator's new pieces to its last use. */
static void settle(unsigned allocator, uint64_t now_us) {
    next_glance_us = now_us + GLANCE_INTERVAL_US;
    last_uses[allocator].time_us = now_us;
    if (!cs_lock_take(&lock)) return;
    if (is_worth_measuring(allocator, now_us)) measure(allocator);
    cs_lock_release(&lock);
}

void cs_mapped_note_use(cs_stack_id stack, unsigned allocator) {
    /* Without samples this is only a leak check, or the program's filter may forbid our calls. */
    if (!cs_heap_has(CS_SAMPLES) || !cs_works_for_program()) return;
    struct use *use = &last_uses[allocator];
    uint64_t now_us = cs_os_monotonic_us();
    /* The end of a call that was only sighted has gone unnoticed, so what is new is still its. */
    bool follows_sighting = use->is_sighting && atomic_exchange(&use->is_sighting, false);
    if (!follows_sighting) atomic_store_explicit(&use->stack, stack, memory_order_relaxed);
    if (!follows_sighting && now_us < next_glance_us) return;
    int saved = errno;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    settle(allocator, now_us);
    use->stack = stack;
    use->python_thread = cs_python.this_thread_state();
    cs_activity_end(before);
    errno = saved;
}

bool cs_mapped_look_for_use(void) {
    enum { LATELY_US = 1000000 };
    bool was_used_lately = false;
    enum cs_activity before = cs_activity_begin(CS_IN_LIBRARY);
    for (unsigned number = cs_linked_allocator_count; number && cs_heap_has(CS_SAMPLES); number--) {
        struct use *use = &last_uses[number];
        uint64_t now_us = cs_os_monotonic_us();
        cs_stack_id stack =
            cs_sight_call(use->python_thread, use->stack, cs_linked_allocator_address(number));
        if (stack) {
            use->stack = stack;
            use->is_sighting = true;
            settle(number, now_us);
        }
        was_used_lately |= use->python_thread && now_us < use->time_us + LATELY_US;
    }
    cs_activity_end(before);
    return was_used_lately;
}

void cs_mapped_measure(void) {
    if (!cs_heap_has(CS_SAMPLES) || !cs_lock_take(&lock)) return;
    measure(0);
    cs_lock_release(&lock);
}

void cs_mapped_forget(void) {
    if (!cs_lock_take(&lock)) return;
    cs_mapped_publish(&(struct cs_totals){.incomplete = false});
    cs_array_free(&last.pieces);
    cs_lock_release(&lock);
}

/* A thread that was left behind with the lock may have been replacing the pieces. */
static void disown_parents_pieces(void) {
    if (lock) last = (struct last_measurement){.unsettled = 0};
    for (size_t i = 0; i < last.pieces.count; i++) {
        struct piece *piece = (struct piece *)last.pieces.items + i;
        piece->stack = 0;
        piece->is_settled = true;
    }
    if (cs_mapped_bytes()) cs_mapped_publish(&(struct cs_totals){.incomplete = false});
}
CS_AFTER_FORK(disown_parents_pieces);
