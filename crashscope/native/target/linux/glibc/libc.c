#include "target/linux/libc.h"

#include <errno.h>
#include <unistd.h>

#include "entry/install.h"
#include "entry/linux/signals/context.h"
#include "os/os.h"
#include "target/linux/elf_tables.h"
#include "target/memory.h"
#include "target/modules.h"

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
    cs_install_for_run();
    errno = saved;
}

/* The only thread-local with an initial value, and so the first. */
enum { INTACT = 0x63736370 };
static CS_THREAD_LOCAL uint32_t seal = INTACT;

static CS_NOINLINE void reset_thread_locals(void) {
    struct cs_module ours;
    if (!cs_readable((uintptr_t)&seal) || !cs_module_at((uintptr_t)cs_os_libc, &ours)) return;
    for (size_t i = 0; i < ours.header_count; i++) {
        ElfW(Phdr) segment = cs_elf_segment(&ours, i);
        if (segment.p_type == PT_TLS) memset(&seal, 0, segment.p_memsz);
    }
    seal = INTACT;
}

void cs_libc_mend_thread(void) {
    if (cs_peek32((uintptr_t)&seal) == INTACT) return;
    cs_mend_thread_pointer();
    reset_thread_locals();
}

struct link_map *cs_libc_first_link(void) { return _r_debug.r_map; }

/* A contended mutex starts with 2, and names its owner two words on. */
uint32_t cs_libc_mutex_owner(uintptr_t futex) {
    enum { CONTENDED = 2, OWNER_OFFSET = 8 };
    return cs_peek32(futex) == CONTENDED ? cs_peek32(futex + OWNER_OFFSET) : 0;
}

void cs_os_libc(char *text, size_t capacity) {
    const char *(*version)(void) =
        (const char *(*)(void))cs_module_symbol(NULL, "gnu_get_libc_version");
    struct cs_text libc = cs_text_in(text, capacity);
    if (version) CS_TEXT_ADD(&libc, "glibc-", version());
}

/* glibc keeps its last words for debuggers: a size, and then the text. */
void cs_os_abort_message(char *text, size_t capacity) {
    uintptr_t variable = cs_module_symbol(NULL, "__abort_msg");
    uintptr_t message = variable ? cs_peek(variable) : 0;
    cs_peek_string(text, message ? message + sizeof(unsigned) : 0, capacity);
}
