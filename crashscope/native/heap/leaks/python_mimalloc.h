/* The mimalloc inside CPython, which free-threaded builds use and PYTHONMALLOC can choose.
 *
 * What it freed before tracking began is in none of our tables. Those blocks still hold pointers,
 * which lead to the new objects that are given the same addresses, and so would hide their leaks.
 * Its own records tell which memory is free. Whatever part of them does not add up, as while a
 * thread is changing it, counts as memory in use. */
#pragma once

#include "heap/leaks/slab.h"
#include "heap/model/system.h"

/* Begins a pass over memory. The mappings must be read. */
void cs_mimalloc_start_pass(void);

/* Visits the used blocks of any pages in a range, and what is neither a page nor free. A pass must
 * give its ranges in order of address. */
void cs_mimalloc_split(uintptr_t start, uintptr_t end, cs_slab_visitor *used,
                       cs_range_visitor *rest);
