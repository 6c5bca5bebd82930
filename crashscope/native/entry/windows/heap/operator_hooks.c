/* Operator new and delete of libstdc++'s DLL. A static runtime's show as malloc and free. */
#include "entry/windows/heap/hooking.h"
#include "heap/tables/blocks.h"

#define OPERATOR_CALL(operation, real, first)                                                      \
    CS_CALL(operation, CS_WRAPPER_OPERATOR, real, (uintptr_t)(first), second, third)

static void *call_new(struct cs_call call, uint8_t form) {
    call.form = form;
    if (!cs_has_thread_locals()) return cs_pass_on(&call);
    DWORD error = *cs_last_error();
    void *block = cs_on_allocate(call, call.arguments[0], CS_USUAL_ALIGNMENT);
    *cs_last_error() = error;
    return block;
}

static void call_delete(struct cs_call call, uint8_t form) {
    call.form = form;
    DWORD error = *cs_last_error();
    if (cs_has_thread_locals())
        cs_on_release(call, (void *)call.arguments[0]);
    else
        cs_pass_on(&call);
    *cs_last_error() = error;
}

#define HOOK(symbol, type, name, first)                                                            \
    CS_HOOK(CS_HOOKS_HEAP, CS_FROM_PROGRAM, CS_CPP_RUNTIME, symbol, type, name, first,             \
            uintptr_t second, uintptr_t third)

#define HOOK_NEW(name, symbol, operation, form)                                                    \
    HOOK(symbol, void *, new_##name, size_t size) {                                                \
        return call_new(OPERATOR_CALL(operation, real_new_##name, size), form);                    \
    }

#define HOOK_DELETE(name, symbol, operation, form)                                                 \
    HOOK(symbol, void, delete_##name, void *block) {                                               \
        call_delete(OPERATOR_CALL(operation, real_delete_##name, block), form);                    \
    }

#define HOOK_FORM(name, suffix, form)                                                              \
    HOOK_NEW(name, "_Znwy" suffix, CS_NEW, form)                                                   \
    HOOK_NEW(name##_array, "_Znay" suffix, CS_NEW_ARRAY, form)                                     \
    HOOK_DELETES(name, suffix, form)

#define HOOK_DELETES(name, suffix, form)                                                           \
    HOOK_DELETE(name, "_ZdlPv" suffix, CS_DELETE, form)                                            \
    HOOK_DELETE(name##_array, "_ZdaPv" suffix, CS_DELETE_ARRAY, form)

HOOK_FORM(plain, "", 0)
HOOK_FORM(nothrow, "RKSt9nothrow_t", 0)
HOOK_FORM(aligned, "St11align_val_t", CS_ALIGNED)
HOOK_FORM(aligned_nothrow, "St11align_val_tRKSt9nothrow_t", CS_ALIGNED)
HOOK_DELETES(sized, "y", CS_SIZED)
HOOK_DELETES(sized_aligned, "ySt11align_val_t", CS_SIZED | CS_ALIGNED)

/* The runtime's calls of its own operators pass through no import table. A destructor of its own
 * jumps to delete, and that to free, which would look like the program's mismatched call. */
static enum cs_operation release_that_matches(void *block) {
    enum cs_family family =
        cs_heap_has(CS_TRACKS) ? cs_blocks_find((uintptr_t)block).family : CS_FAMILY_MALLOC;
    return family == CS_FAMILY_NEW         ? CS_DELETE
           : family == CS_FAMILY_NEW_ARRAY ? CS_DELETE_ARRAY
                                           : CS_FREE;
}

#define HOOK_FREE(which, library)                                                                  \
    CS_HOOK(CS_HOOKS_HEAP, CS_FROM_CPP_RUNTIME, library, "free", void, free_##which, void *block,  \
            uintptr_t second, uintptr_t third) {                                                   \
        enum cs_operation operation = release_that_matches(block);                                 \
        call_delete(OPERATOR_CALL(operation, real_free_##which, block), 0);                        \
    }

CS_EACH_RUNTIME(HOOK_FREE)
