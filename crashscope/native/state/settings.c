#include "state/settings.h"

struct cs_settings cs_settings;
