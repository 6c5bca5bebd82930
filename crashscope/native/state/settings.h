/* What installation decided. Written only while no dump is under way. */
#pragma once

#include "os/os.h"

struct cs_settings {
    bool installed;
    /* The library comes before the C library, as it does when it is preloaded or linked. Then every
     * call of a hooked function in the process reaches us. */
    bool interposed;
    bool under_run;         /* `crashscope run` started this process or an ancestor */
    uint32_t runner;        /* the ID of that `run`, or 0 */
    bool is_descendant;     /* it was an ancestor that asked for these settings */
    bool spares_children;   /* they get neither tracking nor the hang timeout */
    bool keeps_going;       /* after misuse of the heap, wherever that is possible */
    size_t alignment;       /* the least for any block at `strict`; 0 leaves it to us */
    const char *heap_level; /* its name; heap/model/features.h has what it turns on */
    uint64_t started_ms;
    int64_t started_unix;
    char path[CS_PATH_SIZE];    /* absolute, or "-" */
    char journal[CS_PATH_SIZE]; /* where `crashscope run` learns of dumps; or empty */
    struct cs_folders folders;
};

extern struct cs_settings cs_settings;
extern const char cs_version[sizeof CS_VERSION];
