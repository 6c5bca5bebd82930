/* The snapshot: the one dump that a running process keeps up to date, in case it is killed. */
#pragma once

#include "arch.h"
#include "heap/profile/profile.h"

/* Writes or replaces it. If `profile` is NULL the dump takes its own. Unless `caller` is NULL, the
 * dump has that stack. */
void cs_snapshot_write(struct cs_profile *profile, const struct cs_caller *caller);

bool cs_snapshot_exists(void);

/* Removes it. This takes no lock, and does nothing in a child of vfork(). */
void cs_snapshot_withdraw(void);

/* For the end of the process: waits for one that is being written, removes it, and refuses any more
 * until cs_snapshots_reopen(). */
void cs_snapshots_close(void);
void cs_snapshots_reopen(void);
