/* The heap monitor's thread. It adds the live heap to the history at intervals, and keeps the
 * snapshot up to date. */
#pragma once

#include "capture/format/output.h"
#include "heap/profile/profile.h"

void cs_monitor_start(void);

/* When this returns, the thread changes neither the history nor the dump. */
void cs_monitor_stop(void);

/* Adds the account of resident memory. */
void cs_monitor_add_account(struct cs_profile *profile);

/* Once it is stopped: writes the final dump in place of the snapshot. */
void cs_monitor_finish(struct cs_profile *profile);

/* Writes a dump of the kind `heap`. `path` is as in a request; unless it is empty, that file is
 * replaced and the route is not taken. */
bool cs_dump_profile(struct cs_profile *profile, enum cs_route route, char *path);
