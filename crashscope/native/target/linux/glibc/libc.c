/* What the inside build takes from glibc directly. */
#include "target/linux/libc.h"

#include <gnu/libc-version.h>
#include <link.h>

#include "target/linux/loader.h"

uintptr_t cs_first_link(void) { return (uintptr_t)_r_debug.r_map; }

bool cs_libc_abort_unblocks(void) { return strverscmp(gnu_get_libc_version(), "2.41") < 0; }

void cs_os_abort_message(char *text, size_t capacity) { cs_libc_last_words(text, capacity); }
