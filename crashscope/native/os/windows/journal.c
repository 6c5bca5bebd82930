/* Windows has no `crashscope run`, so nobody listens. */
#include "os/journal.h"

cs_file cs_os_connect_to_journal(const char *name) {
    (void)name;
    return CS_FILE_FAILED;
}

bool cs_os_send_to_journal(cs_file connection, const char *name, const char *entry,
                           cs_file attached) {
    (void)connection, (void)name, (void)entry, (void)attached;
    return false;
}

bool cs_os_shares_error_with(uint32_t process) {
    (void)process;
    return false;
}

cs_file cs_os_create_in_memory(void) { return CS_FILE_FAILED; }
