#include "entry/linux/signals/thread_locals.h"

/* They are reached through a table, whose address the overrun has taken too. */
void cs_mend_thread_locals(void) {}
