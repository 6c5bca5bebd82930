/* Handles, which stand in for descriptors. */
#pragma once

#include "base/base.h"

/* Where to keep what the handle was opened as, which is NULL once it is closed; or NULL if its
 * number is too high. */
const char *_Atomic *cs_handle_type(uintptr_t handle);
