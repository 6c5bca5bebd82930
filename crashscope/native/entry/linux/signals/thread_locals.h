#pragma once

/* An overrun of a thread's stack goes on into its thread-locals, ours among them. This makes them
 * fit for a dump again, where that can be done. */
void cs_mend_thread_locals(void);
