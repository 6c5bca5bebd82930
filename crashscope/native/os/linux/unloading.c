/* Noticing the libraries that the program closes. */
#include "base/settings.h"
#include "capture/unloaded.h"
#include "os/linux/hooks.h"

CS_HOOK(CS_HOOKS_PROCESS, int, dlclose, void *library) {
    struct cs_census census = cs_settings.installed ? cs_census_take() : (struct cs_census){0};
    int result = CS_REAL(dlclose)(library);
    cs_census_compare(census);
    return result;
}
