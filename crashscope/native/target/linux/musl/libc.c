#include "target/linux/libc.h"

#include "base/text.h"
#include "os/os.h"
#include "target/linux/musl/assertion.h"
#include "target/memory.h"

extern struct r_debug *loader_state __asm__("_dl_debug_addr");

struct link_map *cs_libc_first_link(void) { return loader_state->r_map; }

/* The futex holds the owner, and follows the type. A mutex of the default type names no owner. */
uint32_t cs_libc_mutex_owner(uintptr_t futex) {
    enum { TYPE_BITS = 15, OWNER_BITS = 0x3fffffff };
    return cs_peek32(futex - 4) & TYPE_BITS ? cs_peek32(futex) & OWNER_BITS : 0;
}

/* musl does not export its version. */
void cs_os_libc(char *text, size_t capacity) { cs_copy_string(text, "musl", capacity); }

CS_THREAD_LOCAL struct cs_assertion cs_failed_assertion;

/* In the form that glibc gives it. */
void cs_os_abort_message(char *text, size_t capacity) {
    struct cs_text message = cs_text_in(text, capacity);
    struct cs_assertion failed = cs_failed_assertion;
    if (!failed.condition) return;
    CS_TEXT_ADD(&message, failed.file, ":");
    cs_text_add_decimal(&message, failed.line);
    CS_TEXT_ADD(&message, ": ", failed.function, ": Assertion `", failed.condition, "' failed.");
}
