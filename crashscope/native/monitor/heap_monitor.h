/* The analysis thread. It samples the heap into the history, and keeps one dump up to date. */
#pragma once

#include "heap/profile/profile.h"

void cs_monitor_start(void);

/* When this returns, the thread changes neither the history nor the dump. */
void cs_monitor_stop(void);

/* Ends the thread for a moment. Whoever may safely start one must then keep offering to. */
extern atomic_bool cs_monitor_is_paused __attribute__((visibility("hidden")));
void cs_monitor_pause(void);
void cs_monitor_resume_if_due(void);

/* While a crash is dumped: sees that no heap dump will be, or seem, newer. */
void cs_monitor_notice_crash(void);

/* Once it is stopped: writes the dump for the last time and announces it, or removes it. */
void cs_monitor_finish(struct cs_profile *profile);
void cs_monitor_withdraw(void);

void cs_monitor_after_fork(void);
