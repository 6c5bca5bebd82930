/* The signal or exception that a process is dying of. */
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
    bool may_survive;           /* its handler has yet to run */
    struct cs_thrown thrown;    /* if the system knows; else the C++ runtime is asked */
};
