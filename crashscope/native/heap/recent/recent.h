/* The last allocations and releases of each thread, in a ring that only that thread writes. */
#pragma once

#include "heap/stacks/last_location.h"
#include "heap/stacks/short_stacks.h"
#include "state/thread.h"

enum cs_operation {
    CS_NO_OPERATION, /* a record that is unused or half written */
    CS_MALLOC,
    CS_CALLOC,
    CS_REALLOC,
    CS_MEMALIGN,
    CS_NEW,
    CS_NEW_ARRAY,
    CS_FREE,
    CS_DELETE,
    CS_DELETE_ARRAY,
    CS_MUNMAP,
};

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

_Static_assert(sizeof(struct cs_recent) <= CS_THREAD_HEAP_SIZE, "the ring must fit");

CS_INLINE struct cs_recent *cs_recent_of(struct cs_thread *thread) {
    return (struct cs_recent *)thread->heap;
}

/* While there is one thread its count orders the records, and costs less than the clock. */
CS_INLINE uint64_t cs_recent_time(const struct cs_recent *recent) {
    return atomic_load_explicit(&cs_several_threads, memory_order_relaxed) ? cs_arch_ticks()
                                                                           : recent->count;
}

struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller);

const char *cs_operation_name(enum cs_operation operation);
