/* Telling whether a process that sends no heartbeats is stuck. Each system supplies this. */
#pragma once

#include "base/base.h"

/* Whether the main thread is waiting for work, or has woken from a wait since the last call. If the
 * system does not say, the answer is yes. */
bool cs_os_shows_signs_of_life(void);
