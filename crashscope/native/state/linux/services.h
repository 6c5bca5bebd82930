#pragma once

#include "state/services.h"

/* The program has installed a seccomp filter, which may kill it for starting a thread or for what
 * that thread does. From now on a service that is paused stays so. */
void cs_services_note_filter(void);
