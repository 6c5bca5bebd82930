/* Why a dump is written, as each of its sections is told. */
#pragma once

#include "base/text.h"
#include "capture/format/output.h"
#include "target/fault.h"

/* A dump after which the program goes on. */
struct cs_dump_request {
    const char *kind;
    enum cs_route route;
    struct cs_caller caller; /* the stack of the asking thread; zero for a thread of our own */
    uint64_t timeout_ms;     /* of a hang */
    uint32_t overdue_thread; /* if that timeout is a deadline's, the thread that set it */
    uintptr_t overdue_task;  /* and its asyncio task or greenlet, or 0 */
    bool loop_turns;         /* that task's thread has lately switched between tasks */
    bool is_active;          /* in spite of that timeout, the main thread has shown signs of life */
    bool without_threads;    /* leaves out all threads but the asking one */
    bool announce;           /* tells standard error and `crashscope run` */
    bool is_from_outside;    /* `crashscope dump` asked for it, and not the program */
    struct cs_profile *profile; /* of the heap, for the kind `heap` */
    /* CS_PATH_SIZE bytes. It receives where the dump went, and names any that it replaces. */
    char *path;
};

/* One of the two is set. */
struct cs_trigger {
    const struct cs_fault *fault;
    const struct cs_dump_request *request;
};

typedef void cs_section(const struct cs_trigger *trigger);

/* Whether the dump is one that may have to explain a hang. */
CS_INLINE bool cs_tells_of_waits(const struct cs_trigger *trigger) {
    if (trigger->fault) return trigger->fault->is_unprovoked;
    return strcmp(trigger->request->kind, "heap") != 0;
}
