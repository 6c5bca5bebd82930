/* Whether a call comes from code that the user builds, or from a system library or an installed
 * package. Only the first is held to the letter of the standard where the rest works in practice.
 * The report has symbols and judges better; here there is only the path of each module. */
#pragma once

#include "heap/model/block.h"

bool cs_is_users_code(uintptr_t address);

/* The same for the innermost frame of an allocation. A string that the C or C++ library makes
 * belongs to whoever asked for it. */
bool cs_is_users_block(const struct cs_block *block);

/* The same for any of the native frames since Python's last line, as when an extension asks the
 * interpreter for an object. */
bool cs_is_made_for_user(const struct cs_block *block);
