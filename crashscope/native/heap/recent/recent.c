#include "heap/recent/recent.h"

#include "target/unloaded.h"

struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller) {
    struct cs_recent *recent = cs_recent_of(thread);
    struct cs_recent_record *record = &recent->records[recent->count++ % CS_RECENT_RECORDS];
    __asm__("" : "+r"(record)); /* or the compiler works this address out again for each field */
    thread->busy = true;
    atomic_store_explicit(&record->operation, CS_NO_OPERATION, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);

    record->address = address;
    record->size = size;
    record->time = cs_recent_time(recent);
    record->thread = thread->id;
    record->unload_count = atomic_load_explicit(&cs_unload_count, memory_order_relaxed);
    record->depth = (uint8_t)cs_short_stack(caller, record->frames, &recent->history);
    record->location = cs_current_location(&recent->last_location, thread->id);
    atomic_store_explicit(&record->operation, (uint8_t)operation, memory_order_release);
    thread->busy = false;
    return record;
}

const char *cs_operation_name(enum cs_operation operation) {
    static const char *const names[] = {
        [CS_MALLOC] = "malloc",     [CS_CALLOC] = "calloc", [CS_REALLOC] = "realloc",
        [CS_MEMALIGN] = "memalign", [CS_NEW] = "new",       [CS_NEW_ARRAY] = "new[]",
        [CS_FREE] = "free",         [CS_DELETE] = "delete", [CS_DELETE_ARRAY] = "delete[]",
        [CS_MUNMAP] = "munmap",
    };
    return names[operation];
}
