/* In the outside build a dump's bytes go to Python, which decides where they belong. */
#pragma once

#include "capture/format/output.h"

typedef void cs_output_sink(const char *bytes, size_t size);

/* Stands in for cs_output_open(). The sink is called once for each record. */
void cs_output_to(cs_output_sink *sink);
