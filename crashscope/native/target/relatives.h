/* How the target depends on other processes. Only a live one on Linux has answers. */
#pragma once

#include "base/base.h"

/* Whether it was made by fork(), and has executed no program since. */
bool cs_target_is_forked(void);

/* A thread that sleeps in a write to a pipe does so because the pipe is full. */
struct cs_full_pipe {
    uint32_t writer; /* both are processes, by their IDs in our /proc */
    uint32_t reader; /* one that has the other end; 0 if none was found */
};

/* Visits those that the target writes to, and those that a descendant writes to the target. */
void cs_each_full_pipe(void (*visit)(const struct cs_full_pipe *pipe));
