#include "heap/profile/pressure.h"

struct cs_pressure cs_pressure;
