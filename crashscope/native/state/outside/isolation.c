/* From outside, a step only reads copies of the target's memory, so it needs no protection. */
#include "state/isolation.h"

enum cs_attempt cs_os_attempt(void (*function)(void *), void *argument, unsigned limit_ms) {
    (void)limit_ms;
    function(argument);
    return CS_ATTEMPT_DONE;
}
