/* How the outside build ends a step that takes too long. It has no signal handler to do so. */
#pragma once

#include "state/isolation.h"

/* If the time of the current attempt is up, this leaves that attempt and does not return. */
void cs_check_time_limit(void);
