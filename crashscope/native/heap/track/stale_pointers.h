/* Preparing the content of a new block for leak scans. */
#pragma once

#include "heap/tables/regions.h"

/* A larger block is not searched whole: its pages may never be used, and often come zeroed from the
 * kernel. */
enum { CS_LARGEST_PREPARED = 32 << 10 };

enum { CS_RUN_WORDS = 16 };

/* Whether a run of words may have an address. Zeros, text and floats are passed over by vectors. */
CS_INLINE bool cs_may_have_address(const uintptr_t *run) {
    typedef uint64_t pair __attribute__((vector_size(16), aligned(sizeof(uintptr_t))));
    if (CS_WORD < sizeof(uint64_t)) return true;
    pair found = {0, 0}; /* the sign is set for a word whose high bits are all zero */
#pragma GCC unroll 8
    for (size_t i = 0; i < CS_RUN_WORDS / 2; i++)
        found |= ((((const pair *)run)[i] - (uint64_t)CS_LOWEST_POINTER) >> CS_ADDRESS_BITS) - 1;
    return (found[0] | found[1]) >> 63;
}

/* Pointers that a new block's memory held before would hide leaks, so they are replaced.
 *
 * A program that reads what it has not written must still fare as it does without us. So all other
 * words stay, and a pointer into the heap becomes one to a decoy, which is not NULL and is safe to
 * follow. A word whose upper half is zero may have been a number, and becomes a small number. In a
 * large block only the first words are searched, where the allocator keeps its own links. */
CS_INLINE void cs_replace_stale_pointers(void *start, size_t size) {
    enum { LINKS = 4 * CS_WORD, SMALL_NUMBER = 0xcdcd };
    static _Alignas(16) char decoy[1024];
    uintptr_t limit = (uintptr_t)start + (size <= CS_LARGEST_PREPARED ? size : LINKS);
    uintptr_t *at = (uintptr_t *)(((uintptr_t)start + CS_WORD - 1) & -CS_WORD);
    for (uintptr_t *end = (uintptr_t *)(limit & -CS_WORD); at < end;) {
        while (at + CS_RUN_WORDS <= end && !cs_may_have_address(at)) at += CS_RUN_WORDS;
        for (uintptr_t *run_end = CS_MIN(at + CS_RUN_WORDS, end); at < run_end; at++) {
            uint64_t word = *at;
            if ((word - CS_LOWEST_POINTER) >> CS_ADDRESS_BITS == 0 && cs_region_at(*at))
                *at = CS_WORD == 8 && word <= UINT32_MAX ? SMALL_NUMBER : (uintptr_t)decoy;
        }
    }
}
