/* The copy of libcrashscope that the target may have loaded. */
#pragma once

/* Finds it, and takes over its tables (see state/published.h). Without one, they are emptied. */
void cs_adopt_library(void);
