/* dlsym(), in a process that loaded us late. Its answer depends on its return address, so this must
 * end in a jump and not a call; the build optimises this file for that, whatever its type. */
#include <dlfcn.h>

#include "entry/linux/hooks/hooks.h"

void *(*cs_real_dlsym)(void *library, const char *name);

static void *cs_hook_dlsym(void *library, const char *name) {
    if (library == RTLD_NEXT) cs_hooks_notice_next_lookup(name);
    return cs_real_dlsym(library, name);
}

CS_HOOK_ENTRY(CS_HOOKS_PROCESS, dlsym, "dlsym", true);
