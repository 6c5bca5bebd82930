/* What the watchdog's thread does about a deadline that has passed.
 *
 * When a database goes away every request is late, so one dump serves all that are late at the
 * time, and there are only a few in a row. A deadline that must wait its turn is dumped if it still
 * runs by then. */
#pragma once

#include "base/base.h"

/* Returns when to call it again, by cs_os_monotonic_ms(). */
uint64_t cs_look_for_overruns(void);

/* For time in which the process was stopped. */
void cs_postpone_deadlines(uint64_t milliseconds);
