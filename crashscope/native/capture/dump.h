/* Writing dumps. One is written at a time, by the thread that holds the dump lock; every other file
 * in capture/ relies on that for its static memory. */
#pragma once

#include "arch.h"

/* A C++ exception, by addresses. */
struct cs_thrown {
    uintptr_t type_name;    /* 0 if there is none */
    uintptr_t object, what; /* as a std::exception, and that method of it; else 0 */
};

struct cs_fault {
    const char *name; /* of the signal; NULL if there turns out to be none */
    const char *description;
    int number, code;
    bool sent, aborted;
    uint32_t sender;
    uintptr_t address;
    const char *access;
    struct cs_registers registers;
    const char *earlier_signal; /* whose handler this fault happened in */
    bool traceback_shown;       /* Python has printed its own */
    struct cs_thrown thrown;    /* if the system knows; else the C++ runtime is asked */
};

/* Is called on the dump stack, as the thread's own may have no room left. */
typedef void cs_fault_describer(struct cs_fault *fault, void *argument);

/* Stops the other threads and dumps. The caller must then end the process. */
void cs_dump_crash(cs_fault_describer *describe, void *argument);

/* The same, but lets the threads run again, for a program that is about to exit by itself. */
void cs_dump_last_words(cs_fault_describer *describe, void *argument);

/* Holds a thread back from exiting while another one is dying of a signal. */
void cs_dump_await_death(void);

/* A dump after which the program goes on. */
struct cs_dump_request {
    const char *kind;
    struct cs_caller caller; /* the stack of the asking thread; zero for a thread of our own */
    uint64_t timeout_ms;     /* of a hang */
    bool without_threads;    /* leaves out all threads but the asking one */
    bool announce;           /* tells standard error and `crashscope run` */
    bool replace;            /* `path` names an earlier dump of ours, to be replaced atomically */
    char *path;              /* CS_PATH_SIZE bytes; receives where the dump went */
};

bool cs_dump_now(const struct cs_dump_request *request);

/* For changing what dumps read. Holds the thread's signals back in between. */
uint64_t cs_dump_lock(void);
void cs_dump_unlock(uint64_t held_signals);
void cs_dump_after_fork(void);
