/* Sorts the resident memory of a tracked process by kind. */
#pragma once

#include "heap/profile/profile.h"

/* Fills in a profile's account, if the system tells which pages are resident. It needs the dump
 * lock, reads the mappings anew, and waits for the tracked ones. */
void cs_account_take(struct cs_profile *profile);
