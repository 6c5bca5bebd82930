#pragma once

#include "base/base.h"

/* Sorts in place, with no memory of its own. */
void cs_sort(void *items, size_t count, size_t item_size,
             bool (*comes_before)(const void *a, const void *b));
