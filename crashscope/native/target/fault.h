/* The signal or exception that a process is dying of, in a form that is the same on every
 * system. */
#pragma once

#include "target/threads.h"

/* A C++ exception, by addresses in the target. */
struct cs_thrown {
    uintptr_t type_name;    /* 0 if there is none */
    uintptr_t object, what; /* as a std::exception, and that method of it; else 0 */
};

struct cs_fault {
    const char *name;        /* of the signal; NULL if there turns out to be none */
    const char *description; /* for people, as "Segmentation fault" */
    int number, code;
    bool sent;          /* by a process, and not for an instruction of the program */
    bool aborted;       /* by abort(), which may have left a message or an exception */
    uint32_t sender;    /* the ID of that process */
    uintptr_t address;  /* that could not be accessed */
    const char *access; /* "read", "write" or "execute"; NULL if unknown */
    struct cs_registers registers;
    const char *earlier_signal; /* whose handler this fault happened in */
    bool traceback_shown;       /* Python has printed its own */
    bool may_survive;           /* its handler has yet to run */
    struct cs_thrown thrown;    /* if the system knows; else the C++ runtime is asked */
    /* The thread did nothing to cause it, as when a watchdog ends a process that is stuck. `thread`
     * then says what it was waiting for, where that can be told. */
    bool is_unprovoked;
    struct cs_thread_view thread;
};
