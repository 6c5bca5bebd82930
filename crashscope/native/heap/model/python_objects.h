/* Where Python's objects lie in their blocks. */
#pragma once

#include "heap/model/block.h"

/* Bits of a type's flags. Those that put something before the object are unused in 3.10. */
enum { CS_MANAGED_WEAK_LIST = 1 << 3, CS_MANAGED_DICT = 1 << 4, CS_COLLECTED = 1 << 14 };

uint32_t cs_type_flags(uintptr_t type);

/* The bytes that a block has before an instance of this type. */
size_t cs_object_header(uintptr_t type);

/* Like cs_python_type(), but quick to turn away what is no object. */
uintptr_t cs_guess_type(uintptr_t address);

/* The object that a block holds, or 0. An array of classes may be taken for one. */
uintptr_t cs_object_in_block(const struct cs_block *block);
