/* Mapped devices. Reading one can have side effects, so no search of memory may do so. */
#pragma once

#include "target/mappings.h"

bool cs_mapping_is_device(const struct cs_mapping *mapping);

/* Takes them from the list of mappings, and so needs the dump lock. */
void cs_devices_note(void);

/* As of that call. It needs no lock. */
bool cs_is_in_device(uintptr_t address);
