/* Turning tracking on and off, for heap.c and for leak checks. */
#pragma once

#include "crashscope.h"

/* Tracks until the matching release, whatever the level. Returns what went wrong, or NULL. */
const char *cs_tracking_retain(void);
void cs_tracking_release(void);
