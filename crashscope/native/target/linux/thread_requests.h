/* The signal handler's part in threads.c, which asks a thread for its registers by a signal. */
#pragma once

#include <signal.h>

#include "target/threads.h"

bool cs_is_thread_request(const siginfo_t *info);

/* Hands the registers over, and waits until the asker lets the thread go. */
void cs_answer_thread_request(const siginfo_t *info, const struct cs_registers *registers);

/* While a thread writes a dump from a signal handler that it will return from, this says where the
 * signal found it. The thread is then listed and viewed like the others. */
extern CS_THREAD_LOCAL const struct cs_interrupted {
    struct cs_registers registers;
    long syscall;     /* negative if it was in none, or that cannot be told */
    bool was_running; /* it was surely in none */
    uintptr_t arguments[6];
} *cs_interrupted;

/* The calling thread as a signal found it. */
void cs_view_interrupted(const struct cs_interrupted *interrupted, struct cs_thread_view *view);
