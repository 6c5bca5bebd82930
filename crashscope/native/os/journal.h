/* Reaching `crashscope run` through its socket, whose address follows from the file name of its
 * journal. All of this is safe in a signal handler, and a failure is silent. */
#pragma once

#include "os/os.h"

/* Negative if nobody listens. Close it with cs_os_close(). */
cs_file cs_os_connect_to_journal(const char *name);

/* Sends an entry, and with it an open file unless that is negative. The wait is bounded. */
bool cs_os_send_to_journal(cs_file connection, const char *name, const char *entry,
                           cs_file attached);

/* Whether that process has the very same standard error as this one. */
bool cs_os_shares_error_with(uint32_t process);

/* A file that has no name and needs no folder; negative if the system has none such. */
cs_file cs_os_create_in_memory(void);
