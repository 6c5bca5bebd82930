/* The dump lock, as the crash path needs it. */
#pragma once

#include "base/base.h"

/* False if it stays taken for longer than any dump should last. */
bool cs_dump_lock_within_deadline(void);
bool cs_dump_lock_is_mine(void);
void cs_dump_lock_release(void);

void cs_set_dying(bool dying);
