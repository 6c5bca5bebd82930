/* Telling `crashscope run` what happens in a process. crashscope/launch/journal.py reads this, and
 * lists the entries. Without a `run` to listen, nothing is sent. It is safe in a signal handler. */
#pragma once

#include "os/os.h"

void cs_journal_add(const char *entry);

/* The entry "@NAME PROCESS DETAIL", whose last part may be NULL. */
void cs_journal_event(const char *name, uint32_t process, const char *detail);

/* Whether `run` will print its report where this process prints its errors. */
bool cs_journal_reports_here(void);

/* A dump can be handed to `run` rather than written to a folder. That needs no privilege and no
 * path, and lets `run` decide whether it is worth a file. The first gives a file to write it to, or
 * a negative number; the second sends and closes that. They need the dump lock. `journal`
 * is the one in the settings, or the name that `crashscope dump` listens under. */
cs_file cs_journal_open_dump(const char *journal);
bool cs_journal_send_dump(const char *journal, cs_file dump);
