#include "state/settings.h"

#include "state/published.h"

struct cs_settings cs_settings;
const char cs_version[] = CS_VERSION;

CS_PUBLISH(settings, cs_settings);
CS_PUBLISH(version, cs_version);
