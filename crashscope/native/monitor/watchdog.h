/* The hang timeout and the deadlines, which one thread watches.
 *
 * A program that sends heartbeats is dumped once for each silence that long. One that has sent none
 * is dumped once, when the time is first up, unless it is a worker that only inherited the timeout
 * from install(). Such a worker, and any process under `crashscope run`, is dumped whenever its
 * main thread shows no sign of life for that long. */
#pragma once

#include "monitor/deadlines.h"

/* 0 turns it off. False if the thread that watches could not be started. */
bool cs_watchdog_set(uint64_t timeout_ms);

void cs_heartbeat(void);

/* Starts a deadline for the calling thread, and returns its handle for cs_deadline_remove(); 0 if
 * it cannot be watched. It needs only `limit_ms`, and any of the fields that are not 0. */
uint64_t cs_watchdog_add_deadline(struct cs_deadline deadline);

/* In a forked child, once a thread may be started: goes on with the parent's timeout. */
void cs_watchdog_resume(void);
