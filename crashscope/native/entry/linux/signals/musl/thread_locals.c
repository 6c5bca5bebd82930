#include "entry/linux/signals/thread_locals.h"

/* musl reaches them through a table, whose address an overrun has overwritten too. */
void cs_mend_thread_locals(void) {}
