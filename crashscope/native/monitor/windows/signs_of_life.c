#include "monitor/signs_of_life.h"

bool cs_os_shows_signs_of_life(void) { return true; }
