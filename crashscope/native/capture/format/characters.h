/* Classes of bytes, with no locale. Every byte of a character beyond ASCII counts as a letter. */
#pragma once

#include "base/base.h"

CS_INLINE bool cs_is_digit(char byte) { return byte >= '0' && byte <= '9'; }

CS_INLINE bool cs_is_letter(char byte) {
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte & 0x80;
}
