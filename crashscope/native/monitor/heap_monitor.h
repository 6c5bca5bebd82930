/* The analysis thread. It samples the heap into the history, and keeps a snapshot, a dump of
 * the running process, up to date. */
#pragma once

#include "capture/format/output.h"
#include "heap/profile/profile.h"

void cs_monitor_start(void);

/* When this returns, the thread changes neither the history nor the dump. */
void cs_monitor_stop(void);

/* Once it is stopped: writes the final dump in place of the snapshot, or only removes that. */
void cs_monitor_finish(struct cs_profile *profile);
void cs_monitor_withdraw(void);

/* Writes a dump of the kind `heap`. `path` is as in a request; unless it is empty, that file is
 * replaced and the route is not taken. */
bool cs_dump_profile(struct cs_profile *profile, enum cs_route route, char *path);
