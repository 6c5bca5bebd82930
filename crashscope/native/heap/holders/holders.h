/* What keeps the memory of the largest sites alive.
 *
 * By the time that a program exits, it has often let go of what grew. So the heap monitor searches
 * now and then, and a site's holders are remembered until a later search finds better. */
#pragma once

#include "heap/holders/paths.h"
#include "heap/profile/profile.h"

/* Of `struct cs_holder`, with those of one site together. It needs the dump lock. */
extern struct cs_array cs_holders;

/* For the heap monitor's thread, which must not hold the dump lock. It searches if the heap has
 * grown, and if enough time has passed for the searches to stay cheap. It gives up when the session
 * changes. */
void cs_holders_follow(struct cs_profile *profile, const _Atomic uint32_t *session,
                       uint32_t own_session);

/* Searches at once. The first is for a thread that is writing a dump. */
void cs_holders_find(struct cs_profile *profile, struct cs_caller caller);
void cs_holders_find_at_end(struct cs_profile *profile);

/* It needs the dump lock. */
void cs_holders_forget(void);
