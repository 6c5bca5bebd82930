#pragma once

/* Sends an entry to the `crashscope run` whose journal has this file name, for a process that
 * cannot open that file. Safe in a signal handler. It waits only briefly, and a failure is silent.
 */
void cs_os_send_to_journal(const char *name, const char *entry);
