/* The hang timeout. */
#pragma once

#include "base/base.h"

/* 0 turns it off. False if the thread that watches could not be started. */
bool cs_watchdog_set(uint64_t timeout_ms);
bool cs_watchdog_is_set(void);

/* A child sends no heartbeats for its parent, so it starts with no timeout. */
void cs_watchdog_after_fork(void);
