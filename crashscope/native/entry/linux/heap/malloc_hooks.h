/* What the files of allocation hooks share. */
#pragma once

#include "entry/linux/hooks/hooks.h"
#include "heap/allocation.h"
#include "heap/linux/allocator.h"

extern void *(*cs_real_malloc)(size_t size);
extern void (*cs_real_free)(void *block);

CS_EXPORT void *cs_hook_malloc(size_t size) __asm__("malloc");
CS_EXPORT void *cs_hook_memalign(size_t alignment, size_t size) __asm__("memalign");

/* All of realloc(), for it and for the functions that are the same by another name. */
void *cs_realloc_from(struct cs_caller caller, void *old, size_t size);

/* Finds out whether the program has none of its own for the allocator's functions or for new and
 * delete, so that we may do the work of those. */
void cs_operators_review(void);

/* Binds the weak references that the loaded modules have to LeakSanitizer. */
void cs_stand_in_for_leak_sanitizer(void);

/* Lets libraries that are yet to be bound have a replaced operator new, once one is loaded. */
void cs_operators_notice_load(void);
