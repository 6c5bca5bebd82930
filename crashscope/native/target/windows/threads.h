#pragma once

#include "target/threads.h"

/* Whether cs_os_list_threads() has left any thread suspended, perhaps with a lock that we need. */
bool cs_any_thread_is_suspended(void);
