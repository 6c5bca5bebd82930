/* The hang timeout. */
#pragma once

#include "base/base.h"

/* 0 turns it off. False if the thread that watches could not be started. */
bool cs_watchdog_set(uint64_t timeout_ms);
bool cs_watchdog_is_set(void);

void cs_heartbeat(void);
