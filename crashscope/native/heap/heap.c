#include "heap/heap.h"

#include "base/settings.h"
#include "cpython/places.h"
#include "os/linux/hooks.h"

const char *cs_heap_refusal(enum crashscope_heap level) {
    return level > CRASHSCOPE_HEAP_RECENT ? "this build has only the heap levels off and recent"
                                          : NULL;
}

void cs_heap_start(enum crashscope_heap level) {
    if (level != CRASHSCOPE_HEAP_OFF) cs_places_start(false);
    cs_settings.heap = level;
    cs_hooks_redirect(CS_HOOKS_HEAP, level != CRASHSCOPE_HEAP_OFF);
}

void cs_heap_after_fork(void) {}

void cs_heap_write_snapshot(const struct cs_occasion *occasion) { (void)occasion; }
