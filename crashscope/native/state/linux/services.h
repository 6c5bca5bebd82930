#pragma once

#include "state/services.h"

/* The program has installed a seccomp filter, which may kill it for starting a thread or for what
 * that thread does. From now on a service that is paused stays so. */
void cs_services_note_filter(void);

/* Whether this process, or one that it was forked from, has ever started a service. */
bool cs_services_were_wanted(void);

/* Whether there are services, and the calling thread is the only one of the program's. */
bool cs_only_other_threads_are_ours(void);

/* Ends every service's thread, for a call that needs the process to have only the program's own.
 * The second starts them again, with the identity and namespaces of the calling thread. */
void cs_pause_services(void);
void cs_resume_services(void);
