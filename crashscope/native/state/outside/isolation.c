/* From outside, a step only reads copies of the target's memory, and so cannot fault. But a
 * stranger's core file may be built to keep it going for ever. */
#include "state/outside/isolation.h"

#include <setjmp.h>
#include <time.h>

/* Of CPU time, so that neither a busy machine nor a slow disk cuts a dump short. */
enum { LIMIT_MS = 5000, CHECKS_BETWEEN_CLOCKS = 16 };

static struct attempt {
    jmp_buf escape;
    int64_t deadline_ms;
} *current;

static int64_t cpu_time_ms(void) {
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

void cs_check_time_limit(void) {
    static unsigned checks;
    if (current && ++checks % CHECKS_BETWEEN_CLOCKS == 0 && cpu_time_ms() > current->deadline_ms)
        longjmp(current->escape, 1);
}

enum cs_attempt cs_os_attempt(void (*function)(void *), void *argument, unsigned limit_ms) {
    struct attempt *outer = current;
    struct attempt attempt = {.deadline_ms = cpu_time_ms() + (limit_ms ? limit_ms : LIMIT_MS)};
    if (setjmp(attempt.escape)) {
        current = outer;
        return CS_ATTEMPT_TIMED_OUT;
    }
    current = &attempt;
    function(argument);
    current = outer;
    return CS_ATTEMPT_DONE;
}
