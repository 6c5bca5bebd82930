#include "heap/recent/recent.h"

struct cs_recent_record *cs_recent_add(struct cs_thread *thread, enum cs_operation operation,
                                       uintptr_t address, size_t size,
                                       const struct cs_caller *caller) {
    cs_activity_begin(CS_IN_LIBRARY);
    struct cs_recent_record *record =
        cs_recent_write(thread, operation, address, size, caller, NULL, 0);
    cs_activity_end(CS_IN_PROGRAM);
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
