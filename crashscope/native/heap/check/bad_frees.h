/* Judging a release: a double, invalid or mismatched free. */
#pragma once

#include "heap/check/misuse.h"

/* For the release of anything but a live block of the same family. `block` is what starts there. */
void cs_judge_release(uintptr_t address, const struct cs_block *block, enum cs_family family,
                      cs_stack_id stack);
