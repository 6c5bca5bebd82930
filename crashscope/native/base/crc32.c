#include "base/crc32.h"

enum { LANES = 8 };

/* table[n][b] is the effect of byte b followed by n zero bytes. */
static uint32_t table[LANES][256];

static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8 * LANES; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320U : 0);
            if (bit % 8 == 7) table[bit / 8][byte] = crc;
        }
    }
}

uint32_t cs_crc32(uint32_t crc, const void *data, size_t size) {
    const unsigned char *bytes = data;
    if (!table[LANES - 1][255]) fill_table();
    crc = ~crc;
    for (; size >= LANES; bytes += LANES, size -= LANES) {
        uint64_t word;
        memcpy(&word, bytes, LANES);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            crc ^= table[LANES - 1 - lane][word >> 8 * lane & 255];
    }
    for (; size; bytes++, size--) crc = crc >> 8 ^ table[0][(crc ^ *bytes) & 255];
    return ~crc;
}
