/* The heap levels, and what happens as a tracked process forks and ends. */
#pragma once

#include "base/base.h"
#include "crashscope.h"

/* The level with this name; CRASHSCOPE_HEAP_RECENT for any other. */
enum crashscope_heap cs_heap_level_named(const char *name);

/* The level for a child of a process with this one. */
enum crashscope_heap cs_heap_level_of_child(enum crashscope_heap level);

/* Why this level cannot be had in this process, or NULL. */
const char *cs_heap_refusal(enum crashscope_heap level);

void cs_heap_start(enum crashscope_heap level);

/* Tracks until the matching release, whatever the level. Returns what went wrong, or NULL. */
const char *cs_tracking_retain(void);
void cs_tracking_release(void);

/* In a forked child, once a thread may be started. */
void cs_heap_resume_in_child(void);

/* The process is ending: at `track` and `check`, looks for leaks and writes the last dump. The
 * frames below the call of `exit_function`, if that is not 0, are no roots. The first is safe in a
 * signal handler that has not interrupted the library. */
void cs_heap_at_end(uintptr_t exit_function);
void cs_heap_at_exit(void);

/* The process is ending in a way that is known, so it must leave no snapshot that says it ran out
 * of memory. A tracked one keeps its snapshot until a last dump has taken its place. */
void cs_heap_before_death(void);

/* Around an exec, which must leave no dump; the second is called if it fails. */
void cs_heap_before_exec(const char *path);
void cs_heap_after_exec(void);
void cs_heap_after_spawn(uint32_t child, const char *path);
