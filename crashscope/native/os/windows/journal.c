#include "os/journal.h"

/* Windows has no `crashscope run`, so nobody listens. */
void cs_os_send_to_journal(const char *name, const char *entry) {
    (void)name;
    (void)entry;
}
