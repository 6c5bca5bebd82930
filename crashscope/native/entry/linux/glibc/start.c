/* Starting before the other libraries, in whose constructors many crashes happen. */
#include <errno.h>
#include <unistd.h>

#include "base/base.h"
#include "entry/install.h"
#include "entry/linux/hooks/hooks.h"

#define SANITIZER(name) extern void name(void) __asm__("__" #name) __attribute__((weak))
SANITIZER(asan_init);
SANITIZER(lsan_init);
SANITIZER(msan_init);
SANITIZER(tsan_init);

static bool prepared;

/* We start before everything else, so this does what we need of the others' start. A sanitizer
 * stands in for functions as basic as strlen(), and may be started twice. */
__attribute__((constructor(101))) static void prepare(int count, char **arguments,
                                                      char **variables) {
    (void)count, (void)arguments;
    void (*const starts[])(void) = {asan_init, lsan_init, msan_init, tsan_init};
    for (size_t i = 0; i < CS_COUNT(starts); i++)
        if (starts[i]) starts[i]();
    if (!environ) environ = variables;
    prepared = true;
}

/* Only one library can start first, and before glibc 2.34 that is libpthread, which leaves us last.
 * But each library calls this function, which is meant for gprof, just before its constructors. */
CS_EXPORT void cs_before_constructors(void) __asm__("__gmon_start__");
void cs_before_constructors(void) {
    if (prepared || !environ) return;
    prepare(0, NULL, environ);
    int saved = errno;
    cs_hooks_resolve();
    cs_install_for_run();
    errno = saved;
}
