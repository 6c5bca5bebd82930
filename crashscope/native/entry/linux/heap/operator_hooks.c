/* Every form of operator new and delete. The C++ runtime's own still do the work, since a program
 * may have replaced them. Where none was loaded at the start, malloc and free do; and so they do
 * while blocks are tracked, if nothing is replaced. */
#include <stdlib.h>

#include "entry/linux/heap/malloc_hooks.h"
#include "state/settings.h"
#include "target/modules.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* Every form takes at most three words, and ignores what it does not take. */
typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);

static bool are_standard;

CS_INLINE enum cs_callee callee_of(bool has_original) {
    return are_standard || !has_original ? CS_STANDARD_OPERATOR : CS_REPLACED_OPERATOR;
}

/* Only a runtime can run the new-handler and throw std::bad_alloc. */
static void *new_in_late_runtime(const char *symbol, size_t size, uintptr_t second,
                                 uintptr_t third) {
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        operator_new *found = (operator_new *)cs_module_symbol(&module, symbol);
        if (found && cs_module_symbol(&module, "_ZSt15get_new_handlerv"))
            return found(size, second, third);
    }
    if (!strstr(symbol, NOTHROW)) abort();
    return NULL;
}

/* Stands for the original where no C++ runtime was loaded at the start. */
static void *new_without_runtime(size_t size, uintptr_t second, uintptr_t third,
                                 const char *symbol) {
    enum { SECOND_PARAMETER = sizeof "_Znw" SIZE - 1 };
    bool aligned = symbol[SECOND_PARAMETER] == ALIGNED[0];
    void *block = aligned ? cs_hook_memalign(second, size) : cs_hook_malloc(size);
    return CS_LIKELY(block) ? block : new_in_late_runtime(symbol, size, second, third);
}

CS_INLINE struct cs_call with_form(struct cs_call call, uint8_t form) {
    call.form = form;
    return call;
}

#define HOOK_NEW(name, symbol, operation, form)                                                    \
    CS_HOOK_NAMED(CS_HOOKS_HEAP, void *, name, symbol, size_t size, uintptr_t second,              \
                  uintptr_t third) {                                                               \
        void (*real)(void) = (void (*)(void))CS_REAL(name);                                        \
        struct cs_call call =                                                                      \
            CS_CALL(operation, callee_of(real), real ? real : (void (*)(void))new_without_runtime, \
                    size, second, third, (uintptr_t)(symbol));                                     \
        return cs_on_allocate(with_form(call, form), size, (form) ? second : CS_USUAL_ALIGNMENT);  \
    }

#define HOOK_DELETE(name, symbol, operation, form)                                                 \
    CS_HOOK_NAMED(CS_HOOKS_HEAP, void, name, symbol, void *block, uintptr_t second,                \
                  uintptr_t third) {                                                               \
        void (*real)(void) = (void (*)(void))CS_REAL(name);                                        \
        struct cs_call call =                                                                      \
            CS_CALL(operation, callee_of(real), real ? real : (void (*)(void))CS_REAL(free),       \
                    (uintptr_t)block, second, third);                                              \
        cs_on_release(with_form(call, form), block);                                               \
    }

#define HOOK_OPERATORS(kind, new_symbol, delete_symbol, news, deletes)                             \
    HOOK_NEW(new_##kind, new_symbol SIZE, news, 0)                                                 \
    HOOK_NEW(new_##kind##_nothrow, new_symbol SIZE NOTHROW, news, 0)                               \
    HOOK_NEW(new_##kind##_aligned, new_symbol SIZE ALIGNED, news, CS_ALIGNED)                      \
    HOOK_NEW(new_##kind##_aligned_nothrow, new_symbol SIZE ALIGNED NOTHROW, news, CS_ALIGNED)      \
    HOOK_DELETE(delete_##kind, delete_symbol, deletes, 0)                                          \
    HOOK_DELETE(delete_##kind##_sized, delete_symbol SIZE, deletes, CS_SIZED)                      \
    HOOK_DELETE(delete_##kind##_nothrow, delete_symbol NOTHROW, deletes, 0)                        \
    HOOK_DELETE(delete_##kind##_aligned, delete_symbol ALIGNED, deletes, CS_ALIGNED)               \
    HOOK_DELETE(delete_##kind##_both, delete_symbol SIZE ALIGNED, deletes, CS_SIZED | CS_ALIGNED)  \
    HOOK_DELETE(delete_##kind##_aligned_nothrow, delete_symbol ALIGNED NOTHROW, deletes, CS_ALIGNED)

HOOK_OPERATORS(object, "_Znw", "_ZdlPv", CS_NEW, CS_DELETE)
HOOK_OPERATORS(array, "_Zna", "_ZdaPv", CS_NEW_ARRAY, CS_DELETE_ARRAY)

static bool is_standard_operator(uintptr_t function) {
    struct cs_module module;
    return !function || (cs_module_at(function, &module) &&
                         (cs_module_symbol(&module, "_ZSt15get_new_handlerv") ||
                          cs_module_holds(&module, (uintptr_t)CS_REAL(malloc))));
}

/* The loader allocates once it has mapped a library and before it binds it, which is our moment to
 * step aside. Modules that are bound to us stay so, as they would have been to a standard one. */
void cs_operators_notice_load(void) {
    static atomic_bool withdrawn;
    if (withdrawn || CS_REAL(new_object) || !cs_settings.under_run) return;
    struct cs_module_cursor cursor = {0};
    for (struct cs_module module; cs_module_next(&cursor, &module);) {
        if (cs_is_own_code(module.start) ||
            (is_standard_operator(cs_module_symbol(&module, "_Znw" SIZE)) &&
             is_standard_operator(cs_module_symbol(&module, "_Zna" SIZE))))
            continue;
        cs_heap.operators_are_mixed = true;
        if (!atomic_exchange(&withdrawn, true)) cs_hooks_withdraw_those_without_original();
        return;
    }
}

static bool all_are_standard(void) {
    for (const struct cs_hook *hook = cs_first_hook; hook != cs_hooks_end; hook++) {
        if (hook->group != CS_HOOKS_HEAP) continue;
        uintptr_t first = cs_settings.interposed ? cs_module_symbol(NULL, hook->name) : 0;
        if (first && !cs_is_own_code(first)) return false;
        if (cs_starts_with(hook->name, "_Z") && !is_standard_operator(*(uintptr_t *)hook->real))
            return false;
    }
    return true;
}

void cs_operators_review(void) { are_standard = all_are_standard(); }
