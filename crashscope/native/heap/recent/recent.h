/* The last allocations and releases of each thread, in a ring that only that thread writes. */
#pragma once

#include "heap/model/call.h"
#include "heap/stacks/last_location.h"
#include "heap/stacks/short_stacks.h"
#include "target/unloaded.h"

enum { CS_RECENT_RECORDS = 256 };

struct cs_recent_record {
    uintptr_t frames[CS_SHORT_STACK];
    uintptr_t address, size, old_address;
    uint64_t time;
    uint32_t thread, unload_count;
    cs_location location;
    uint8_t depth;
    _Atomic uint8_t operation;
};

struct cs_recent {
    uint64_t count, history;
    struct cs_last_location last_location;
    struct cs_recent_record records[CS_RECENT_RECORDS];
};

_Static_assert(sizeof(struct cs_recent) <= CS_RING_SIZE, "the ring must fit");

/* While there is one thread its count orders the records, and costs less than the clock. */
CS_INLINE uint64_t cs_recent_time(const struct cs_recent *recent) {
    return atomic_load_explicit(&cs_several_threads, memory_order_relaxed) ? cs_arch_ticks()
                                                                           : recent->count;
}

/* The ring's one writer, for a thread whose activity is CS_IN_LIBRARY. A stack that has just been
 * walked is given as CS_SHORT_STACK `frames`, of which `depth` are real; or else a `caller` to walk
 * from. */
CS_INLINE struct cs_recent_record *cs_recent_write(struct cs_thread *thread,
                                                   enum cs_operation operation, uintptr_t address,
                                                   size_t size, const struct cs_caller *caller,
                                                   const uintptr_t *frames, size_t depth) {
    struct cs_recent *recent = cs_recent_of(thread);
    struct cs_recent_record *record = &recent->records[recent->count++ % CS_RECENT_RECORDS];
    __asm__("" : "+r"(record)); /* or the compiler works this address out again for each field */
    /* A dump may read the record at any moment, and passes over one with no operation. */
    atomic_store_explicit(&record->operation, CS_NO_OPERATION, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);

    record->address = address;
    record->size = size;
    record->time = cs_recent_time(recent);
    record->thread = thread->id;
    record->unload_count = atomic_load_explicit(&cs_unload_count, memory_order_relaxed);
    if (frames)
        memcpy(record->frames, frames, sizeof record->frames);
    else
        depth = cs_short_stack(caller, record->frames, &recent->history);
    record->depth = (uint8_t)depth;
    record->location = cs_current_location(&recent->last_location, thread->id);
    atomic_store_explicit(&record->operation, (uint8_t)operation, memory_order_release);
    return record;
}

/* The same, out of line and from the caller, for a thread that is doing the program's work. */
struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller);

const char *cs_operation_name(enum cs_operation operation);

/* See state/published.h. */
void cs_recent_fetch(void);
