/* What is known of one block. */
#pragma once

#include "base/base.h"

typedef uint32_t cs_stack_id; /* 0 is unknown */

enum cs_block_state {
    CS_BLOCK_UNKNOWN,
    CS_BLOCK_LIVE,
    CS_BLOCK_HELD,  /* freed by the program, but kept from the allocator */
    CS_BLOCK_FREED, /* the allocator has not given out this address since */
};

/* Which functions belong together. */
enum cs_family { CS_FAMILY_MALLOC, CS_FAMILY_NEW, CS_FAMILY_NEW_ARRAY, CS_FAMILY_PYTHON };

/* Any other layout has canaries, and is the logarithm of the size of the one in front. */
enum { CS_LAYOUT_PLAIN = 0, CS_LAYOUT_GUARDED = 24 };

struct cs_block {
    uintptr_t start;
    size_t size;
    enum cs_block_state state;
    enum cs_family family;
    unsigned layout;
    bool is_aligned_new;
    cs_stack_id allocated; /* unknown for a block that is never to be reported as lost */
    union {
        uint32_t checkpoint; /* while it lives: how many had begun when it was allocated */
        cs_stack_id freed;
    };
};

CS_INLINE bool cs_block_holds(const struct cs_block *block, uintptr_t address) {
    return address - block->start < block->size || address == block->start;
}

/* No system maps the first 64 KB, and none gives a program more than 48 bits unless it asks. */
enum { CS_LOWEST_POINTER = 1 << 16, CS_ADDRESS_BITS = 48 };

CS_INLINE bool cs_may_be_pointer(uintptr_t word) {
    return word >= CS_LOWEST_POINTER && (uint64_t)word >> CS_ADDRESS_BITS == 0;
}
