#pragma once

#include "base/base.h"

typedef bool cs_comparison(const void *first, const void *second); /* whether it comes before */

/* Sorts in place, with no memory of its own. */
void cs_sort(void *items, size_t count, size_t item_size, cs_comparison *comes_before);

/* The same for only the first `wanted`, which is much quicker. The rest follow in no order. */
void cs_sort_first(void *items, size_t count, size_t wanted, size_t item_size,
                   cs_comparison *comes_before);
