/* The hang timeout.
 *
 * A program that sends heartbeats is dumped once for each silence that long. One that has sent none
 * is dumped once, when the time is first up, unless it is a worker that only inherited the timeout
 * from install(). Such a worker, and any process under `crashscope run`, is dumped whenever its
 * main thread shows no sign of life for that long. */
#pragma once

#include "base/base.h"

/* 0 turns it off. False if the thread that watches could not be started. */
bool cs_watchdog_set(uint64_t timeout_ms);

void cs_heartbeat(void);

/* In a forked child, once a thread may be started: goes on with the parent's timeout. */
void cs_watchdog_resume(void);
