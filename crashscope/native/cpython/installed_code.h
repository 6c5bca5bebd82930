/* Telling installed code from the user's own, by the table that the Python side uses too. */
#pragma once

#include "base/base.h"

/* If the path leads through a folder of installed packages, the length of that folder's own path.
 * Else 0. */
size_t cs_packages_folder_length(const char *path);

/* Whether a Python source belongs to an installed package or to the standard library. */
bool cs_is_installed_code(const char *path);
