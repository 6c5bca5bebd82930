/* Libraries that were closed. Stale pointers and older allocation records still lead into them. */
#pragma once

#include "target/modules.h"

/* Rises with each unloading. Keep it beside return addresses that are stored for later. */
extern _Atomic uint32_t cs_unload_count __attribute__((visibility("hidden")));

/* Only the last few are remembered. */
void cs_note_unloaded(const struct cs_module_facts *facts);

/* Is called with the range of each module that is found to have gone. */
typedef void cs_unload_listener(uintptr_t start, uintptr_t end);

/* On Linux, where nothing says which modules go: call these before and after dlclose(). */
void cs_note_loaded_modules(cs_unload_listener *listener);
void cs_note_closed_modules(cs_unload_listener *listener);

/* In a crash: the same for a call that another thread has yet to return from. It takes no lock. */
void cs_note_modules_being_closed(cs_unload_listener *listener);

/* The module that was last unloaded from this address, or NULL. */
const struct cs_module_facts *cs_unloaded_at(uintptr_t address);

/* The module that held this address when cs_unload_count had this value; NULL unless it has been
 * unloaded since. */
const struct cs_module_facts *cs_unloaded_since(uintptr_t address, uint32_t unload_count);

/* Whether they are the same build of a library at the same address, as after it was loaded
 * again. */
bool cs_same_module(const struct cs_module_facts *a, const struct cs_module_facts *b);

/* See state/published.h. */
void cs_unloaded_fetch(void);
