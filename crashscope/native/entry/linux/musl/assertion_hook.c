#include "entry/linux/hooks/hooks.h"
#include "target/linux/musl/assertion.h"

CS_HOOK(CS_HOOKS_PROCESS, void, __assert_fail, const char *condition, const char *file, int line,
        const char *function) {
    cs_failed_assertion = (struct cs_assertion){condition, file, function, line};
    CS_REAL(__assert_fail)(condition, file, line, function);
}
