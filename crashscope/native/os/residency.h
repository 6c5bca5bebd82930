/* Which pages of anonymous memory are resident. Each os/OS folder implements this. */
#pragma once

#include "base/base.h"

/* The answers come in pieces that end at multiples of this. */
enum { CS_PIECE_SIZE = 256 << 10 };

typedef void cs_piece_visitor(uintptr_t start, size_t resident_bytes, void *state);

/* Visits the pieces of a range that have a resident page, in order of address. False if the system
 * does not tell. It takes about a millisecond for each gigabyte of the range. */
bool cs_os_each_resident_piece(uintptr_t start, uintptr_t end, cs_piece_visitor *visit,
                               void *state);
