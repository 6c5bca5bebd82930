#include "entry/linux/hooks/hooks.h"
#include "state/settings.h"
#include "target/unloaded.h"
#include "unwind/rules.h"

CS_HOOK(CS_HOOKS_PROCESS, int, dlclose, void *library) {
    if (cs_settings.installed) cs_note_loaded_modules(cs_rules_forget);
    int result = CS_REAL(dlclose)(library);
    if (cs_settings.installed) cs_note_closed_modules(cs_rules_forget);
    return result;
}
