/* Written for LeakSanitizer. With PROBES, it only asks whether that is there. */
#include "scenario.h"

#define WEAK __attribute__((weak))
WEAK void __lsan_ignore_object(const void *), __lsan_disable(void), __lsan_enable(void);
WEAK void __lsan_do_leak_check(void);
WEAK int __lsan_do_recoverable_leak_check(void);

SCENARIO(probe) { exit(__lsan_do_leak_check != NULL); }

#ifndef PROBES
const char *__lsan_default_suppressions(void) { return "# meant\nleak:^intern$\n\nleak:other"; }

static void intern(void) { kept = malloc(64); }

static void *lose(void *unused) {
    kept = malloc(7);
    return kept = unused;
}

SCENARIO(annotations) {
    if (!__lsan_ignore_object) exit(1);
    intern();
    void **outer = kept = calloc(1, 32);
    *outer = malloc(5);
    __lsan_ignore_object(outer + 1);
    __lsan_disable();
    kept = malloc(16);
    in_thread(lose, 1);
    __lsan_enable();
    kept = outer = NULL;
}

SCENARIO(check_twice) {
    int before = __lsan_do_recoverable_leak_check();
    in_thread(lose, 1);
    printf("%d %d\n", before, __lsan_do_recoverable_leak_check());
}
#endif
