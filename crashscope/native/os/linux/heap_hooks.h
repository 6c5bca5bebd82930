#pragma once

#include "os/linux/hooks.h"

extern void *(*cs_real_malloc)(size_t size);
extern void *(*cs_real_memalign)(size_t alignment, size_t size);
extern void (*cs_real_free)(void *block);
