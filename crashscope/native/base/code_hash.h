/* The identity of a module that has no build ID, as docs/dump-format.md defines it. */
#pragma once

#include "base/text.h"

struct cs_code_hash {
    size_t size;
    uint32_t crc;
};

/* Hashing a vast library whole would hold up a crash, so only evenly spaced pieces of it count. */
struct cs_code_pieces {
    size_t count, step, size;
};

static inline struct cs_code_pieces cs_code_pieces(size_t size) {
    enum { PIECES = 256, PIECE_SIZE = 4096 };
    if (size <= (size_t)PIECES * PIECE_SIZE) return (struct cs_code_pieces){1, 0, size};
    return (struct cs_code_pieces){PIECES, (size - PIECE_SIZE) / (PIECES - 1), PIECE_SIZE};
}

static inline void cs_text_add_code_hash(struct cs_text *text, struct cs_code_hash hash) {
    cs_text_add_hex(text, hash.size, 1);
    cs_text_add_char(text, '-');
    cs_text_add_hex(text, hash.crc, 8);
}
