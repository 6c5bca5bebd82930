/* One call of an allocator by the program, as a hook describes it to heap/allocation.h. */
#pragma once

#include "arch.h"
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
    CS_PYTHON_MEMORY, /* any call of Python's allocator; too frequent for the ring */
};

CS_INLINE bool cs_operation_releases(enum cs_operation operation) {
    return operation == CS_FREE || operation == CS_DELETE || operation == CS_DELETE_ARRAY ||
           operation == CS_MUNMAP;
}

/* What the hooked function does inside, which decides how the calls that it makes are counted. */
enum cs_callee {
    CS_LEAF,     /* calls no other hooked function: malloc() and free() */
    CS_COMPOUND, /* may call several, which are parts of this call */
    /* An operator new or delete, which makes one call of the C allocator. While tracking, we do the
     * work of a standard one ourselves, and see only that call of one which the program replaced. A
     * wrapper is one that we call in either case. */
    CS_STANDARD_OPERATOR,
    CS_REPLACED_OPERATOR,
    CS_WRAPPER_OPERATOR,
    CS_PYTHON_ALLOCATOR, /* has pools for small blocks, and passes large ones to malloc() */
};

/* Every hooked allocator takes at most four words, ignores the rest, and returns at most one. */
typedef uintptr_t cs_original(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* What an operator is given after its first argument, in this order. */
enum cs_operator_form { CS_SIZED = 1 << 0, CS_ALIGNED = 1 << 1 };

struct cs_call {
    struct cs_caller caller;
    enum cs_operation operation : 8;
    enum cs_callee callee : 8;
    /* Only the allocator can make or resize this block as asked, so it cannot be a checked one. For
     * a resize, the block must then be the first argument. */
    bool needs_allocator;
    bool zeroes; /* the new block must be zeroed */
    uint8_t argument_count;
    uint8_t form;          /* of an operator */
    cs_original *original; /* what the program would have called without us */
    uintptr_t arguments[4];
};

/* For the body of a hook. The last arguments are those of the original, as words. Finding the
 * original may take a call, so it comes first, and no register has to be kept across that. */
#define CS_CALL(operation, callee, original, ...)                                                  \
    CS_CALL_FROM(CS_CALLER(), operation, callee, false, original, __VA_ARGS__)
#define CS_CALL_FROM(caller, operation, callee, needs_allocator, original, ...)                    \
    ({                                                                                             \
        cs_original *found = (cs_original *)(void (*)(void))(original);                            \
        (struct cs_call){caller,                                                                   \
                         operation,                                                                \
                         callee,                                                                   \
                         needs_allocator,                                                          \
                         (operation) == CS_CALLOC,                                                 \
                         CS_COUNT(((uintptr_t[]){__VA_ARGS__})),                                   \
                         0,                                                                        \
                         found,                                                                    \
                         {__VA_ARGS__}};                                                           \
    })

CS_INLINE bool cs_is_operator(enum cs_callee callee) {
    return callee == CS_STANDARD_OPERATOR || callee == CS_REPLACED_OPERATOR ||
           callee == CS_WRAPPER_OPERATOR;
}

/* Calls the original as if there were no hook. */
CS_INLINE void *cs_pass_on(const struct cs_call *call) {
    const uintptr_t *words = call->arguments;
    /* In the hooks that run most, this saves clearing the other registers. */
    if (__builtin_constant_p(call->argument_count) && call->argument_count == 1)
        return ((void *(*)(uintptr_t))(void (*)(void))call->original)(words[0]);
    return (void *)call->original(words[0], words[1], words[2], words[3]);
}

/* Calls the original, so that the calls which it makes are not counted again. */
CS_INLINE void *cs_call_original(const struct cs_call *call) {
    if (call->callee == CS_LEAF) return cs_pass_on(call);
    enum cs_activity before =
        cs_activity_begin(cs_is_operator(call->callee) ? CS_IN_OPERATOR : CS_IN_ALLOCATOR);
    void *result = cs_pass_on(call);
    cs_activity_end(before);
    return result;
}

/* Whether the call is only a part of one that a hook has seen already. Ask once for each call. */
CS_INLINE bool cs_is_inner_call(const struct cs_call *call) {
    enum cs_activity activity = cs_local.activity;
    /* Operators call each other before one calls the C allocator. */
    if (CS_UNLIKELY(activity == CS_IN_OPERATOR) && !cs_is_operator(call->callee))
        cs_local.activity = CS_IN_PROGRAM;
    return activity == CS_IN_OPERATOR || activity == CS_IN_ALLOCATOR;
}

/* The calling thread; NULL if the call is not the program's, or the thread is ending. */
CS_INLINE struct cs_thread *cs_watched_thread(void) {
    return CS_LIKELY(cs_works_for_program()) ? cs_thread_current() : NULL;
}
