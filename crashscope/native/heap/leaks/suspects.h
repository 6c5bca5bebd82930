/* A filter for the addresses of what the first pass of a scan has found lost. The second pass reads
 * all memory again, and looks up only the few words that pass this filter. */
#pragma once

#include "base/base.h"

enum { CS_SUSPECT_CHUNK = 256, CS_SUSPECT_CHUNKS = 1 << 19 };

/* A bit for each chunk of memory, all clear at first. Chunks that are 128 MB apart share one, so a
 * tag in a pointer's high bits makes no difference. */
struct cs_suspects {
    uint8_t bits[CS_SUSPECT_CHUNKS / 8];
};

CS_INLINE size_t cs_suspect_chunk(uintptr_t address) {
    return address / CS_SUSPECT_CHUNK % CS_SUSPECT_CHUNKS;
}

CS_INLINE bool cs_suspects_may_have(const struct cs_suspects *suspects, uintptr_t address) {
    size_t chunk = cs_suspect_chunk(address);
    return suspects->bits[chunk / 8] >> chunk % 8 & 1;
}

/* `last` is included. */
static inline void cs_suspects_add(struct cs_suspects *suspects, uintptr_t first, uintptr_t last) {
    size_t count = last / CS_SUSPECT_CHUNK - first / CS_SUSPECT_CHUNK + 1;
    for (size_t i = 0; i < CS_MIN(count, (size_t)CS_SUSPECT_CHUNKS); i++) {
        size_t chunk = cs_suspect_chunk(first + i * CS_SUSPECT_CHUNK);
        suspects->bits[chunk / 8] |= (uint8_t)(1U << chunk % 8);
    }
}
