/* Every form of operator new and delete. The C++ runtime's own still do the work, since a program
 * may have replaced them. Where none was loaded at the start, malloc and free do; and so they do
 * while blocks are tracked, if nothing is replaced. */
#include <stdlib.h>

#include "entry/linux/heap/malloc_hooks.h"
#include "heap/allocation.h"
#include "os/os.h"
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
typedef void operator_delete(void *block, uintptr_t second, uintptr_t third);

/* Operators call each other and then the C allocator; only the outermost call is recorded. The
 * flag cannot be held across the call, as an exception would leave it set. */
CS_INLINE struct cs_thread *enter_operator(void) {
    struct cs_thread *thread = cs_watched_thread();
    if (!thread || thread->in_operator) return NULL;
    thread->in_operator = true;
    return thread;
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

CS_INLINE void *new_without_runtime(const char *symbol, bool aligned, size_t size, uintptr_t second,
                                    uintptr_t third) {
    void *block = aligned ? CS_REAL(memalign)(second, size) : CS_REAL(malloc)(size);
    return CS_LIKELY(block) ? block : new_in_late_runtime(symbol, size, second, third);
}

/* NULL leaves the call to the runtime, which has the new-handler, and to the hook of malloc. */
CS_INLINE void *tracked_new(bool aligned, size_t size, size_t alignment,
                            const struct cs_call *call) {
    return aligned ? cs_tracked_memalign(alignment, size, call) : cs_tracked_malloc(size, call);
}

#define HOOK_NEW(name, symbol, operation, aligned)                                                 \
    CS_HOOK_NAMED(CS_HOOKS_HEAP, void *, name, symbol, size_t size, uintptr_t second,              \
                  uintptr_t third) {                                                               \
        operator_new *real = CS_REAL(name);                                                        \
        if (CS_UNLIKELY(cs_tracking())) {                                                          \
            void *block = real && !cs_tracker.stands_in_for_operators                              \
                              ? NULL                                                               \
                              : tracked_new(aligned, size, second, &CS_CALL(operation));           \
            if (block) return block;                                                               \
            return real ? real(size, second, third)                                                \
                        : new_in_late_runtime(symbol, size, second, third);                        \
        }                                                                                          \
        struct cs_thread *thread = enter_operator();                                               \
        void *block = real ? real(size, second, third)                                             \
                           : new_without_runtime(symbol, aligned, size, second, third);            \
        if (thread) {                                                                              \
            thread->in_operator = false;                                                           \
            cs_recent_add(thread, operation, (uintptr_t)block, size, &CS_CALLER());                \
        }                                                                                          \
        return block;                                                                              \
    }

#define HOOK_DELETE(name, symbol, operation)                                                       \
    CS_HOOK_NAMED(CS_HOOKS_HEAP, void, name, symbol, void *block, uintptr_t second,                \
                  uintptr_t third) {                                                               \
        operator_delete *real = CS_REAL(name);                                                     \
        if (CS_UNLIKELY(cs_tracking())) {                                                          \
            if (real && !cs_tracker.stands_in_for_operators)                                       \
                real(block, second, third);                                                        \
            else if (block && cs_track_release(block, &CS_CALL(operation)))                        \
                CS_REAL(free)(block);                                                              \
            return;                                                                                \
        }                                                                                          \
        struct cs_thread *thread = block ? enter_operator() : NULL;                                \
        if (thread) cs_recent_add(thread, operation, (uintptr_t)block, 0, &CS_CALLER());           \
        if (real)                                                                                  \
            real(block, second, third);                                                            \
        else                                                                                       \
            CS_REAL(free)(block);                                                                  \
        if (thread) thread->in_operator = false;                                                   \
    }

#define HOOK_OPERATORS(form, new_symbol, delete_symbol, new_operation, delete_operation)           \
    HOOK_NEW(new_##form, new_symbol SIZE, new_operation, false)                                    \
    HOOK_NEW(new_##form##_nothrow, new_symbol SIZE NOTHROW, new_operation, false)                  \
    HOOK_NEW(new_##form##_aligned, new_symbol SIZE ALIGNED, new_operation, true)                   \
    HOOK_NEW(new_##form##_aligned_nothrow, new_symbol SIZE ALIGNED NOTHROW, new_operation, true)   \
    HOOK_DELETE(delete_##form, delete_symbol, delete_operation)                                    \
    HOOK_DELETE(delete_##form##_sized, delete_symbol SIZE, delete_operation)                       \
    HOOK_DELETE(delete_##form##_nothrow, delete_symbol NOTHROW, delete_operation)                  \
    HOOK_DELETE(delete_##form##_aligned, delete_symbol ALIGNED, delete_operation)                  \
    HOOK_DELETE(delete_##form##_sized_aligned, delete_symbol SIZE ALIGNED, delete_operation)       \
    HOOK_DELETE(delete_##form##_aligned_nothrow, delete_symbol ALIGNED NOTHROW, delete_operation)

HOOK_OPERATORS(object, "_Znw", "_ZdlPv", CS_NEW, CS_DELETE)
HOOK_OPERATORS(array, "_Zna", "_ZdaPv", CS_NEW_ARRAY, CS_DELETE_ARRAY)

extern struct cs_hook first_hook[] __asm__("__start_cs_hooks");
extern struct cs_hook last_hook[] __asm__("__stop_cs_hooks");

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
        cs_tracker.operators_are_mixed = true;
        if (!atomic_exchange(&withdrawn, true)) cs_hooks_withdraw_those_without_original();
        return;
    }
}

bool cs_operators_are_standard(void) {
    for (const struct cs_hook *hook = first_hook; hook != last_hook; hook++) {
        if (hook->group != CS_HOOKS_HEAP) continue;
        uintptr_t first = cs_os_interposed() ? cs_module_symbol(NULL, hook->name) : 0;
        if (first && !cs_is_own_code(first)) return false;
        if (cs_starts_with(hook->name, "_Z") && !is_standard_operator(*(uintptr_t *)hook->real))
            return false;
    }
    return true;
}
