/* CRC-32 as zlib computes it, so that the symbolizer checks it at no cost. For the dumping thread
 * only. */
#pragma once

#include "base/base.h"

uint32_t cs_crc32(uint32_t crc, const void *data, size_t size);
