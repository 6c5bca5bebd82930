/* A reader of a range of the target's memory, such as an unwind table. Past its end it sets
 * `failed` and reads zeros, so a caller may read on and check once at the end. */
#pragma once

#include "target/memory.h"

struct cs_reader {
    uintptr_t at, end;
    bool failed;
};

static inline bool cs_reader_has_more(const struct cs_reader *reader) {
    return !reader->failed && reader->at < reader->end;
}

/* Returns where the skipped bytes start. */
static inline uintptr_t cs_read_skip(struct cs_reader *reader, uint64_t size) {
    uintptr_t start = reader->at;
    if (start > reader->end || size > reader->end - start) reader->failed = true;
    if (!reader->failed) reader->at += (uintptr_t)size;
    return start;
}

static inline uint64_t cs_read_unsigned(struct cs_reader *reader, unsigned size) {
    uintptr_t start = cs_read_skip(reader, size);
    uint64_t value = 0;
    if (reader->failed) return 0;
    if (size == 4) return cs_peek32(start);
    for (unsigned i = 0; i < size; i++) value |= (uint64_t)cs_peek8(start + i) << 8 * i;
    return value;
}

static inline uint8_t cs_read_byte(struct cs_reader *reader) {
    return (uint8_t)cs_read_unsigned(reader, 1);
}

/* Signed values come in two's complement, so that arithmetic on damaged ones is still defined. */
static inline uint64_t cs_sign_extend(uint64_t value, unsigned bits) {
    return bits && bits < 64 && value >> (bits - 1) & 1 ? value | ~(uint64_t)0 << bits : value;
}

static inline uint64_t cs_read_signed(struct cs_reader *reader, unsigned size) {
    return cs_sign_extend(cs_read_unsigned(reader, size), 8 * size);
}

static inline uint64_t cs_read_leb(struct cs_reader *reader, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cs_read_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) return is_signed ? cs_sign_extend(value, shift + 7) : value;
    }
    reader->failed = true;
    return 0;
}

static inline uintptr_t cs_read_uleb(struct cs_reader *reader) {
    return (uintptr_t)cs_read_leb(reader, false);
}

static inline uintptr_t cs_read_sleb(struct cs_reader *reader) {
    return (uintptr_t)cs_read_leb(reader, true);
}
