/* Why a dump is written, as each of its sections is told. */
#pragma once

#include "base/text.h"
#include "target/fault.h"

/* A dump after which the program goes on. */
struct cs_dump_request {
    const char *kind;
    struct cs_caller caller; /* the stack of the asking thread; zero for a thread of our own */
    uint64_t timeout_ms;     /* of a hang */
    bool without_threads;    /* leaves out all threads but the asking one */
    bool announce;           /* tells standard error and `crashscope run` */
    bool is_snapshot; /* of a running process: it gets a name of its own, and never goes to standard
                         error */
    struct cs_profile *profile; /* of the heap, for the kind `heap` */
    bool replace; /* `path` names an earlier dump of ours, to be replaced atomically */
    char *path;   /* CS_PATH_SIZE bytes; receives where the dump went */
};

/* One of the two is set. */
struct cs_trigger {
    const struct cs_fault *fault;
    const struct cs_dump_request *request;
};

typedef void cs_section(const struct cs_trigger *trigger);
