/* Mappings in the form of /proc/PID/maps. */
#pragma once

#include "target/mappings.h"

/* Adds the mapping that one line describes. The line has no newline, and may be changed. */
void cs_mappings_add_line(char *text);
