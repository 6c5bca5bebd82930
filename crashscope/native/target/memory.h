/* Reads of memory that may not be there. Each is one load, listed in a table; when it faults, the
 * signal handler finds it there and resumes after it. So they need the handler installed. */
#pragma once

#include "arch.h"

/* These give 0 for memory that cannot be read. */
CS_INLINE uintptr_t cs_peek(uintptr_t address) { return cs_arch_load_word(address, 0); }
CS_INLINE uint32_t cs_peek32(uintptr_t address) { return cs_arch_load_32(address, 0); }
CS_INLINE uint8_t cs_peek8(uintptr_t address) { return (uint8_t)cs_arch_load_8(address, 0); }

CS_INLINE uintptr_t cs_peek_return_address(uintptr_t slot) {
    return cs_arch_return_address(cs_peek(slot));
}

CS_INLINE bool cs_readable(uintptr_t address) { return cs_arch_load_8(address, 256) != 256; }

/* Returns how many bytes could be read. */
size_t cs_peek_bytes(void *copy, uintptr_t address, size_t size);

/* Copies as much of a C string as can be read and fits. */
void cs_peek_string(char *copy, uintptr_t address, size_t capacity);

/* Whether the memory holds the bytes of this string literal. */
#define CS_PEEK_EQUALS(address, literal) cs_peek_equals(address, literal, sizeof(literal) - 1)
bool cs_peek_equals(uintptr_t address, const char *bytes, size_t size);

/* Where to resume after a fault at `pc`, or 0 if that is not one of these reads. */
uintptr_t cs_peek_resumption(uintptr_t pc);
