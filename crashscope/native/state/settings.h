/* What installation decided. Written only while no dump is under way. */
#pragma once

#include "base/base.h"
#include "crashscope.h"

struct cs_settings {
    bool installed;
    bool under_run; /* `crashscope run` started this process or an ancestor */
    enum crashscope_heap heap;
    uint64_t started_ms;
    int64_t started_unix;
    char path[CS_PATH_SIZE]; /* absolute, or "-" */
    char temporary_folder[CS_PATH_SIZE];
    char journal[CS_PATH_SIZE];  /* where `crashscope run` learns of dumps; or empty */
    char homes[4][CS_PATH_SIZE]; /* each way to spell it, as with links resolved; or empty */
    char invokers_homes[2][CS_PATH_SIZE]; /* the same for the user who ran `sudo` */
};

extern struct cs_settings cs_settings;
extern const char *const cs_heap_names[CRASHSCOPE_HEAP_CHECK + 1];

/* Writes up to CS_PATH_SIZE bytes. False if the path is too long to take a dump's number as well.
 */
bool cs_make_absolute(char *absolute, const char *path);
