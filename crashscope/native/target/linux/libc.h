/* What the glibc and musl folders each provide, beside target/libc.h. All of it is safe in a signal
 * handler. */
#pragma once

#include <link.h>

#include "target/libc.h"

/* The head of the list of modules that the loader keeps for debuggers. */
struct link_map *cs_libc_first_link(void);

/* If the futex belongs to a mutex that names its owner, that thread's ID. Else 0 or any number. */
uint32_t cs_libc_mutex_owner(uintptr_t futex);
