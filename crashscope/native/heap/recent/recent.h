/* The last allocations and releases of each thread, in a ring that only that thread writes. */
#pragma once

#include "heap/model/call.h"
#include "heap/recent/order.h"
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
    struct cs_order order;
    struct cs_last_location last_location;
    struct cs_recent_record records[CS_RECENT_RECORDS];
};

_Static_assert(sizeof(struct cs_recent) <= CS_RING_SIZE, "the ring must fit");

/* Starts the next record of the ring. A dump may read it at any moment, and passes over it until
 * it has an operation. The thread's activity must be CS_IN_LIBRARY. */
CS_INLINE struct cs_recent_record *cs_recent_begin(struct cs_thread *thread, uintptr_t address,
                                                   size_t size) {
    struct cs_recent *recent = cs_recent_of(thread);
    struct cs_recent_record *record = &recent->records[recent->count++ % CS_RECENT_RECORDS];
    __asm__("" : "+r"(record)); /* or the compiler works this address out again for each field */
    atomic_store_explicit(&record->operation, CS_NO_OPERATION, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    record->address = address;
    record->size = size;
    record->time = cs_order_next(&recent->order);
    record->thread = thread->id;
    record->unload_count = atomic_load_explicit(&cs_unload_count, memory_order_relaxed);
    return record;
}

/* Ends a record that has its frames. */
CS_INLINE void cs_recent_end(struct cs_thread *thread, struct cs_recent_record *record,
                             enum cs_operation operation) {
    struct cs_last_location *last = &cs_recent_of(thread)->last_location;
    record->location = cs_last_location_holds(last, thread->id)
                           ? last->location
                           : cs_find_current_location(last, thread->id);
    atomic_store_explicit(&record->operation, (uint8_t)operation, memory_order_release);
}

/* Ends a record for which the prediction or the last location has failed. */
void cs_recent_end_slowly(struct cs_thread *thread, struct cs_recent_record *record,
                          enum cs_operation operation, const struct cs_caller *caller);

/* Writes a whole record, for a thread that is doing the program's work. Most of the default level's
 * cost is here. */
CS_INLINE struct cs_recent_record *cs_recent_write(struct cs_thread *thread,
                                                   enum cs_operation operation, uintptr_t address,
                                                   size_t size, struct cs_caller caller) {
    cs_activity_begin(CS_IN_LIBRARY);
    struct cs_recent *recent = cs_recent_of(thread);
    struct cs_recent_record *record = cs_recent_begin(thread, address, size);
    size_t depth = cs_predict_short_stack(&caller, record->frames, &recent->history);
    record->depth = (uint8_t)depth;
    if (CS_LIKELY(depth && cs_last_location_holds(&recent->last_location, thread->id))) {
        record->location = recent->last_location.location;
        atomic_store_explicit(&record->operation, (uint8_t)operation, memory_order_release);
    } else {
        struct cs_caller copy = caller;
        cs_recent_end_slowly(thread, record, operation, &copy);
    }
    cs_activity_end(CS_IN_PROGRAM);
    return record;
}

/* The same, out of line. */
struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller);

const char *cs_operation_name(enum cs_operation operation);

/* See state/published.h. */
void cs_recent_fetch(void);
