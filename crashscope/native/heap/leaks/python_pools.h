/* Memory that Python cuts up for itself, whose dead parts would hide many a leak: its stack of
 * frames and, where tracking starts late, the pools of its small-object allocator. */
#pragma once

#include "heap/leaks/slab.h"
#include "heap/model/system.h"

/* From 3.11: what the calling thread's finished calls have left above its Python frames. */
void cs_python_find_dead_frames(cs_range_visitor *visit);

/* Visits the used blocks of any pools in a range, and what is no pool. */
void cs_python_split_pools(uintptr_t start, uintptr_t end, cs_slab_visitor *used,
                           cs_range_visitor *rest);
