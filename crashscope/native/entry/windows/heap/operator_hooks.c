/* Operator new and delete of libstdc++'s DLL. A static runtime's show as malloc and free. */
#include "entry/windows/heap/hooking.h"
#include "heap/tables/blocks.h"

/* Every form takes at most three words, and ignores what it does not take. */
typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);
typedef void operator_delete(void *block, uintptr_t second, uintptr_t third);

/* The heap's next call is the operator's work, and not recorded again. */
static struct cs_thread *enter_operator(void) {
    struct cs_thread *thread = cs_has_thread_locals() ? cs_watched_thread() : NULL;
    if (!thread || thread->in_operator) return NULL;
    thread->in_operator = true;
    return thread;
}

static void *call_new(operator_new *real, size_t size, uintptr_t second, uintptr_t third,
                      struct cs_call call) {
    struct cs_thread *thread = enter_operator();
    void *block = real(size, second, third);
    if (!thread) return block;
    thread->in_operator = false;
    DWORD error = *cs_last_error();
    if (cs_tracking())
        cs_track_block(block, size, &call);
    else
        cs_recent_add(thread, call.operation, (uintptr_t)block, size, &call.caller);
    *cs_last_error() = error;
    return block;
}

/* A block that is not known to be live is left to the heap's hook, which can judge it. */
static void call_delete(operator_delete *real, void *block, uintptr_t second, uintptr_t third,
                        struct cs_call call) {
    bool is_known =
        block && (!cs_tracking() || cs_blocks_find((uintptr_t)block).state == CS_BLOCK_LIVE);
    struct cs_thread *thread = is_known ? enter_operator() : NULL;
    DWORD error = *cs_last_error();
    if (thread && cs_tracking())
        cs_track_release(block, &call);
    else if (thread)
        cs_recent_add(thread, call.operation, (uintptr_t)block, 0, &call.caller);
    *cs_last_error() = error;
    real(block, second, third);
    if (thread) thread->in_operator = false;
}

#define HOOK(symbol, type, name, first)                                                            \
    CS_HOOK(CS_HOOKS_HEAP, CS_IN_PROGRAM, CS_CPP_RUNTIME, symbol, type, name, first,               \
            uintptr_t second, uintptr_t third)

#define HOOK_NEW(name, symbol, operation)                                                          \
    HOOK(symbol, void *, new_##name, size_t size) {                                                \
        return call_new(real_new_##name, size, second, third, CS_CALL(operation));                 \
    }

#define HOOK_DELETE(name, symbol, operation)                                                       \
    HOOK(symbol, void, delete_##name, void *block) {                                               \
        call_delete(real_delete_##name, block, second, third, CS_CALL(operation));                 \
    }

#define HOOK_FORM(name, suffix)                                                                    \
    HOOK_NEW(name, "_Znwy" suffix, CS_NEW)                                                         \
    HOOK_NEW(name##_array, "_Znay" suffix, CS_NEW_ARRAY)                                           \
    HOOK_DELETES(name, suffix)

#define HOOK_DELETES(name, suffix)                                                                 \
    HOOK_DELETE(name, "_ZdlPv" suffix, CS_DELETE)                                                  \
    HOOK_DELETE(name##_array, "_ZdaPv" suffix, CS_DELETE_ARRAY)

HOOK_FORM(plain, "")
HOOK_FORM(nothrow, "RKSt9nothrow_t")
HOOK_FORM(aligned, "St11align_val_t")
HOOK_FORM(aligned_nothrow, "St11align_val_tRKSt9nothrow_t")
HOOK_DELETES(sized, "y")
HOOK_DELETES(sized_aligned, "ySt11align_val_t")

/* The runtime's calls of its own operators pass through no import table. A destructor of its own
 * jumps to delete, and that to free, which would look like the program's mismatched call. */
static enum cs_operation release_that_matches(void *block) {
    enum cs_family family =
        cs_tracking() ? cs_blocks_find((uintptr_t)block).family : CS_FAMILY_MALLOC;
    return family == CS_FAMILY_NEW         ? CS_DELETE
           : family == CS_FAMILY_NEW_ARRAY ? CS_DELETE_ARRAY
                                           : CS_FREE;
}

#define HOOK_FREE(which, library)                                                                  \
    CS_HOOK(CS_HOOKS_HEAP, CS_IN_CPP_RUNTIME, library, "free", void, free_##which, void *block,    \
            uintptr_t second, uintptr_t third) {                                                   \
        call_delete(real_free_##which, block, second, third,                                       \
                    CS_CALL(release_that_matches(block)));                                         \
    }

CS_EACH_RUNTIME(HOOK_FREE)
