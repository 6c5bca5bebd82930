/* The target need not have the C library that we were built for, so this reads either. */
#include "target/linux/libc.h"

#include "target/memory.h"
#include "target/modules.h"

/* A preloaded library may wrap the start of main(), but has no errno of its own. */
static bool find_libc(struct cs_module *module) {
    for (struct cs_module_cursor cursor = {0}; cs_module_next(&cursor, module);)
        if (cs_is_c_library(module) && cs_module_symbol(module, "__errno_location")) return true;
    return false;
}

static bool is_glibc(const struct cs_module *libc) {
    return cs_module_symbol(libc, "gnu_get_libc_version");
}

bool cs_libc_is_glibc(void) {
    struct cs_module libc;
    return find_libc(&libc) && is_glibc(&libc);
}

uint32_t cs_libc_mutex_owner(uintptr_t futex) {
    /* In glibc a contended mutex starts with 2, and names its owner 8 bytes on. */
    enum { CONTENDED = 2, OWNER_OFFSET = 8 };
    if (cs_libc_is_glibc())
        return cs_peek32(futex) == CONTENDED ? cs_peek32(futex + OWNER_OFFSET) : 0;
    /* In musl the futex follows the mutex's type. It holds the owner, except for the default
     * type. */
    enum { TYPE_BITS = 15, OWNER_BITS = 0x3fffffff };
    return cs_peek32(futex - 4) & TYPE_BITS ? cs_peek32(futex) & OWNER_BITS : 0;
}

/* glibc's version is in the banner that it prints when it is run. musl's cannot be told apart. */
void cs_os_libc(char *text, size_t capacity) {
    struct cs_text name = cs_text_in(text, capacity);
    struct cs_module libc;
    if (!find_libc(&libc)) return;
    CS_TEXT_ADD(&name, is_glibc(&libc) ? "glibc-" : "musl");
    if (is_glibc(&libc) && !cs_module_add_version_after(&libc, "release version ", &name))
        cs_text_cut(&name, strlen("glibc"));
}

/* The variable points to a size, which the text follows. */
void cs_libc_last_words(char *text, size_t capacity) {
    uintptr_t variable = cs_module_symbol(NULL, "__abort_msg");
    uintptr_t message = variable ? cs_peek(variable) : 0;
    cs_peek_string(text, message ? message + sizeof(unsigned) : 0, capacity);
}
