/* The records of a dump on lost memory and open descriptors. */
#pragma once

#include "heap/profile/profile.h"

void cs_write_leaks(struct cs_profile *profile);
void cs_write_open_descriptors(const struct cs_profile *profile);
