/* The signal handler's part in threads.c, which asks a thread for its registers by a signal. */
#pragma once

#include <signal.h>

#include "arch.h"

bool cs_is_thread_request(const siginfo_t *info);

/* Hands the registers over, and waits until the asker lets the thread go. */
void cs_answer_thread_request(const siginfo_t *info, const struct cs_registers *registers);
