#pragma once

#include "entry/linux/hooks/hooks.h"
#include "heap/model/system.h"
#include "heap/track/tracker.h"
#include "target/modules.h"

extern void *(*cs_real_malloc)(size_t size);
extern void *(*cs_real_calloc)(size_t count, size_t size);
extern void *(*cs_real_memalign)(size_t alignment, size_t size);
extern void *(*cs_real_realloc)(void *block, size_t size);
extern void (*cs_real_free)(void *block);

/* The work of these hooks while blocks are tracked. */
void *cs_tracked_malloc(size_t size, const struct cs_call *call);
void *cs_tracked_memalign(size_t alignment, size_t size, const struct cs_call *call);
void *cs_tracked_realloc(void *old, size_t size, struct cs_call *call);

/* The group of hooks that are not exported. */
#define CS_HOOKS_EXTENSIONS (CS_HOOKS_RESOURCES + 1)

/* Whether the program has none of its own for the allocator's functions or for new and delete. */
bool cs_operators_are_standard(void);

/* Lets libraries that are yet to be bound have a replaced operator new, once one is loaded. */
void cs_operators_notice_load(void);

/* Once tracking has started: the module that has the allocator. */
extern struct cs_module cs_allocator_module;
