#include "heap/recent/recent.h"

/* Unclaimed, and free to be claimed at once. */
struct cs_order_claim cs_order_claim = {2};

void cs_recent_end_slowly(struct cs_thread *thread, struct cs_recent_record *record,
                          enum cs_operation operation, const struct cs_caller *caller) {
    uint64_t *history = &cs_recent_of(thread)->history;
    if (!record->depth)
        record->depth = (uint8_t)cs_walk_short_stack(caller, record->frames, history);
    cs_recent_end(thread, record, operation);
}

struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller) {
    return cs_recent_write(thread, operation, address, size, *caller);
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

void cs_recent_fetch(void) {
    cs_threads_fetch();
    for (struct cs_thread *thread = cs_threads_all(); thread; thread = thread->next) {
        struct cs_recent_record *records = cs_recent_of(thread)->records;
        for (size_t i = 0; i < CS_RECENT_RECORDS; i++)
            if (records[i].operation > CS_MUNMAP) records[i].operation = CS_NO_OPERATION;
    }
}
