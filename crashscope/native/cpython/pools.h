/* The pools of Python's small-object allocator. Where tracking starts late they are roots of a leak
 * scan, and the dead objects in them would hide many a leak. */
#pragma once

#include "heap/system.h"

/* Visits the used blocks of any pools in a range, and what is no pool. */
void cs_python_split_pools(uintptr_t start, uintptr_t end, cs_range_visitor *used,
                           cs_range_visitor *rest);
