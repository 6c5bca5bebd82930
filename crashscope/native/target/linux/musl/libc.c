#include "target/linux/libc.h"

#include "base/text.h"
#include "entry/linux/hooks/hooks.h"
#include "os/os.h"
#include "target/memory.h"

extern struct r_debug *loader_state __asm__("_dl_debug_addr");

struct link_map *cs_libc_first_link(void) { return loader_state->r_map; }

/* They are reached through a table, whose address the overrun has taken too. */
void cs_libc_mend_thread(void) {}

/* The futex holds the owner, and follows the type. A mutex of the default type names no owner. */
uint32_t cs_libc_mutex_owner(uintptr_t futex) {
    enum { TYPE_BITS = 15, OWNER_BITS = 0x3fffffff };
    return cs_peek32(futex - 4) & TYPE_BITS ? cs_peek32(futex) & OWNER_BITS : 0;
}

/* musl does not export its version. */
void cs_os_libc(char *text, size_t capacity) { cs_copy_string(text, "musl", capacity); }

/* musl prints a failed assertion and keeps nothing of it. */
static CS_THREAD_LOCAL struct {
    const char *condition, *file, *function;
    int line;
} failed;

CS_HOOK(CS_HOOKS_PROCESS, void, __assert_fail, const char *condition, const char *file, int line,
        const char *function) {
    failed = (__typeof__(failed)){condition, file, function, line};
    CS_REAL(__assert_fail)(condition, file, line, function);
}

/* In the form that glibc gives it. */
void cs_os_abort_message(char *text, size_t capacity) {
    struct cs_text message = cs_text_in(text, capacity);
    if (!failed.condition) return;
    CS_TEXT_ADD(&message, failed.file, ":");
    cs_text_add_decimal(&message, failed.line);
    CS_TEXT_ADD(&message, ": ", failed.function, ": Assertion `", failed.condition, "' failed.");
}
