/* Installed Python distributions, from the names of their metadata folders. Asking Python at
 * start-up would cost ten times all of install(), and under `crashscope run` we run no Python. */
#pragma once

#include "capture/format/trigger.h"

void cs_distributions_start(void);

/* If the file lies in a site-packages folder, that folder will be listed. */
void cs_distributions_notice(const char *path);

cs_section cs_write_distributions;
