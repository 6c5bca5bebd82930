/* What the inside build takes from musl directly. */
#include "target/linux/libc.h"

#include <link.h>

#include "base/text.h"
#include "target/linux/loader.h"
#include "target/linux/musl/assertion.h"

extern struct r_debug *loader_state __asm__("_dl_debug_addr");

uintptr_t cs_first_link(void) { return (uintptr_t)loader_state->r_map; }

bool cs_libc_abort_unblocks(void) { return false; }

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
