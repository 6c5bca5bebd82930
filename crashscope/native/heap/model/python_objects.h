/* Where Python's objects lie in their blocks. */
#pragma once

#include "cpython/objects.h"
#include "heap/model/block.h"

/* The bytes that a block has before an instance of this type. */
size_t cs_object_header(uintptr_t type);

/* Like cs_python_type(), but quick to turn away what is no object. */
uintptr_t cs_guess_type(uintptr_t address);

/* The object that a block holds, or 0. An array of classes may be taken for one. */
uintptr_t cs_object_in_block(const struct cs_block *block);
