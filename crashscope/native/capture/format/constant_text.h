/* Which text a dump may show of a message or a name that the program made: what is constant in a
 * loaded binary, the program's own file name, and small numbers. "[...]" stands for the rest. */
#pragma once

#include "target/fault.h"

enum cs_text_kind {
    CS_MESSAGE,      /* such as what() gives */
    CS_LIBC_MESSAGE, /* made of fields, such as a file, a line, a function and a condition */
    CS_NAME,         /* of a thread or a file */
};

enum { CS_LONGEST_MESSAGE = 1024 };

/* Call it for each dump, before the rest. `fault` is NULL if there is none. */
void cs_constant_text_start(const struct cs_fault *fault);

/* What may be shown of the text. The result lasts until the next call, and is empty if nothing of a
 * name may be shown. */
const char *cs_constant_text(const char *text, enum cs_text_kind kind);

/* Whether the machine code of a function on the crashed stack holds this number as an operand, or a
 * number that is smaller by no more than `reach`. */
bool cs_is_constant_in_code(uintptr_t word, uintptr_t reach);
