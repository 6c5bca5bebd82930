#include "heap/track/python_shutdown.h"

#include "heap/model/features.h"
#include "os/lock.h"

int (*_Atomic cs_python_shutdown_test)(void);
void (*cs_python_shutdown_handler)(void *block);

void cs_python_shutdown_began(void *block) {
    static cs_lock lock;
    if (!cs_heap_has(CS_TRACKS) || !cs_lock_take(&lock)) return;
    if (cs_python_shutdown_test) cs_python_shutdown_handler(block);
    cs_python_shutdown_test = NULL;
    cs_lock_release(&lock);
}
