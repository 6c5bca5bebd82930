#include "target/linux/libc.h"

#include "target/memory.h"
#include "target/modules.h"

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
