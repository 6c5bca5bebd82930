/* The records that say what keeps a site's memory alive. */
#pragma once

#include "base/base.h"

/* `stack` is the ID under which the dump has the site. */
void cs_write_holders(uint32_t site, uint32_t stack, uint64_t live_bytes);

/* Those of the Python objects at sites that were too small to be written. Such objects are all that
 * can be seen of what owns the memory of a linked allocator. */
void cs_write_other_holders(void);
