/* What os/linux/glibc and os/linux/musl each provide, beside cs_os_libc() and
 * cs_os_abort_message(). All of it is safe in a signal handler. */
#pragma once

#include <link.h>

#include "base/base.h"

/* The head of the list of modules that the loader keeps for debuggers. */
struct link_map *cs_libc_first_link(void);

/* An overrun of a thread's stack goes on into its thread-locals, ours among them. This makes them
 * fit for a dump again, where that can be done. */
void cs_libc_mend_thread(void);

/* If the futex belongs to a mutex that names its owner, that thread's ID. Else 0 or any number. */
uint32_t cs_libc_mutex_owner(uintptr_t futex);
