/* The dump lock. Its holder may write a dump or scan the heap, and owns their static memory. */
#pragma once

#include "state/isolation.h"

/* For changing what dumps read. Holds the thread's signals back in between. */
uint64_t cs_dump_lock(void);
void cs_dump_unlock(uint64_t held_signals);

/* For the crash path. False if it stays taken for longer than any dump should last. */
bool cs_dump_lock_within_deadline(void);
bool cs_dump_lock_is_mine(void);

/* Says that this thread will end the process once it has dumped. */
void cs_set_dying(void);

/* Holds a thread back from exiting while another one is writing a dump, or dying of a signal. */
void cs_dump_await_end(void);

/* A crash dump is the last that a process writes by itself. */
void cs_set_crashed(void);
bool cs_has_crashed(void);
