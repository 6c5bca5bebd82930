/* Libraries that were closed. Stale pointers and older allocation records still lead into them. */
#pragma once

#include "target/modules.h"

/* Rises with each unloading. Keep it beside return addresses that are stored for later. */
extern _Atomic uint32_t cs_unload_count;

void cs_note_unloaded(const struct cs_module_facts *facts);

/* In a crash, notes the modules closed by a call that another thread has yet to return from. Each
 * system supplies it. */
void cs_census_interrupt(void);

/* The module that was last unloaded from this address, or NULL. */
const struct cs_module_facts *cs_unloaded_at(uintptr_t address);

/* The module that held this address when cs_unload_count had this value, if it was unloaded since.
 */
const struct cs_module_facts *cs_unloaded_since(uintptr_t address, uint32_t unload_count);

bool cs_same_module(const struct cs_module_facts *a, const struct cs_module_facts *b);
