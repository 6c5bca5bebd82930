/* What the `threading` module knows: the names of threads, and who waits for whom. */
#pragma once

#include "cpython/frames.h"

/* Call it for each dump, after cs_python_list_threads() and before the rest. */
void cs_python_forget_thread_objects(void);

/* The str that names the thread, or 0. */
uintptr_t cs_python_thread_name(uint32_t thread_id);

/* How many of the module's threads were started and are gone. Those that a fork left behind are
 * always among them, as nothing ever releases their frames. */
size_t cs_python_count_gone_threads(void);

struct cs_python_wait {
    const char *kind; /* "lock", "rlock", "import" or "join"; NULL if it is none of these */
    uint32_t holder;  /* the thread that has to go on first; 0 if unknown */
    bool is_orphaned; /* the lock names an owner that is no Python thread any longer */
    uintptr_t code;   /* with `line`, the holder's `with` statement; or 0 */
    uint32_t line;
};

/* What the thread waits for, given the address at which the kernel has put it to sleep. */
struct cs_python_wait cs_python_wait_of(uint32_t thread_id, uintptr_t futex);
