/* CRC-32 as zlib computes it, so that the symbolizer can check it with zlib. Start with 0. The
 * first call fills a static table, so only the thread that holds the dump lock may call it. */
#pragma once

#include "base/base.h"

uint32_t cs_crc32(uint32_t crc, const void *data, size_t size);
