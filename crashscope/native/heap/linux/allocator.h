/* What the hooks and allocator.c tell each other. */
#pragma once

#include "target/modules.h"

/* Once tracking has started: the module that has the allocator. */
extern struct cs_module cs_allocator_module;

/* The program has called sbrk() itself, and so keeps memory of its own in the allocator's heap. */
extern atomic_bool cs_break_was_moved;
