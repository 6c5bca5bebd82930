/* Reading the target's memory. A peek is a read of memory that may not be there.
 *
 * Inside the program each peek is one load, which is listed in a table. When it faults, our signal
 * handler finds it there and resumes after it, so peeks need the handler to be installed. */
#pragma once

#include "arch.h"

/* In the outside build: the number of `size` bytes at the address, or else `fallback`. */
uintptr_t cs_outside_load(uintptr_t address, size_t size, uintptr_t fallback);

#if CS_OUTSIDE
#define CS_LOAD(width, size, address, fallback) cs_outside_load(address, size, fallback)
#else
#define CS_LOAD(width, size, address, fallback) cs_arch_load_##width(address, fallback)
#endif

/* These give 0 for memory that cannot be read. */
CS_INLINE uintptr_t cs_peek(uintptr_t address) { return CS_LOAD(word, CS_WORD, address, 0); }
CS_INLINE uint32_t cs_peek32(uintptr_t address) { return (uint32_t)CS_LOAD(32, 4, address, 0); }
CS_INLINE uint8_t cs_peek8(uintptr_t address) { return (uint8_t)CS_LOAD(8, 1, address, 0); }

/* For a word that is only compared. With a fallback that is in a register already, this is one
 * instruction less. */
CS_INLINE uintptr_t cs_peek_or(uintptr_t address, uintptr_t fallback) {
    return CS_LOAD(word, CS_WORD, address, fallback);
}

/* Without the signature that some CPUs put in a saved return address. */
CS_INLINE uintptr_t cs_peek_return_address(uintptr_t slot) {
    return cs_arch_return_address(cs_peek(slot));
}

/* No byte has the value 256. */
CS_INLINE bool cs_readable(uintptr_t address) { return CS_LOAD(8, 1, address, 256) != 256; }

/* Copies up to the first byte that cannot be read, and returns how many were copied. */
size_t cs_peek_bytes(void *copy, uintptr_t address, size_t size);

/* Copies as much of a C string as can be read and fits. */
void cs_peek_string(char *copy, uintptr_t address, size_t capacity);

/* Whether the memory holds the bytes of this string literal. */
#define CS_PEEK_EQUALS(address, literal) cs_peek_equals(address, literal, sizeof(literal) - 1)
bool cs_peek_equals(uintptr_t address, const char *bytes, size_t size);

/* For the signal handler: where to resume after a fault at `pc`, or 0 if that is no peek. */
uintptr_t cs_peek_resumption(uintptr_t pc);
