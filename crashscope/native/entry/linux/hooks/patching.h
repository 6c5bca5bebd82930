/* Changing words of a module, though the loader has made them read-only. */
#pragma once

#include "target/modules.h"

/* Does nothing if the page cannot be made writable. */
void cs_patch(const struct cs_module *module, uintptr_t slot, uintptr_t value);

/* Call it after the last of several patches. It makes their pages read-only again. */
void cs_patching_end(void);
