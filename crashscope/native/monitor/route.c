#include "monitor/route.h"

enum cs_route cs_monitor_route = CS_TO_FILE;
