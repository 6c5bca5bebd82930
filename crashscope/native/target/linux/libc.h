/* What else the target's C library can tell on Linux, beside target/libc.h. */
#pragma once

#include "target/libc.h"

/* If not, it is taken for musl. */
bool cs_libc_is_glibc(void);

/* If the futex belongs to a mutex that names its owner, that thread's ID. Else 0 or any number. */
uint32_t cs_libc_mutex_owner(uintptr_t futex);

/* Whether abort() unblocks SIGABRT before it raises it. Only the inside build has this. */
bool cs_libc_abort_unblocks(void);

/* The text that glibc keeps for debuggers when it aborts. musl keeps none. */
void cs_libc_last_words(char *text, size_t capacity);
