#pragma once

#include "capture/format/output.h"

/* Where hang dumps and the last heap dump go. `crashscope run` saves those that are worth a file at
 * its own path, so it gets them first unless the program has chosen another. */
extern enum cs_route cs_monitor_route;
