#include "heap/windows/handles.h"

#include "heap/model/system.h"
#include "os/windows/system.h"

/* Handles are multiples of four, and Windows gives out the lowest that are free. */
enum { HANDLE_STEP = 4, MOST_HANDLES = 1 << 14 };

static const char *_Atomic types[MOST_HANDLES];

const char *_Atomic *cs_handle_type(uintptr_t handle) {
    return handle && handle / HANDLE_STEP < MOST_HANDLES ? &types[handle / HANDLE_STEP] : NULL;
}

/* The kernel's name for the kind of object tells most handles from one that was closed unseen. */
bool cs_os_describe_descriptor(int descriptor, struct cs_descriptor_facts *facts) {
    const char *_Atomic *type = cs_handle_type((uintptr_t)descriptor);
    struct {
        UNICODE_STRING name;
        char rest[256];
    } kind;
    if (!type || !(facts->type = *type) ||
        !NT_SUCCESS(NtQueryObject((HANDLE)(intptr_t)descriptor, ObjectTypeInformation, &kind,
                                  sizeof kind, NULL)))
        return false;
    facts->identity = cs_hash_bytes(0, kind.name.Buffer, kind.name.Length);
    return true;
}
