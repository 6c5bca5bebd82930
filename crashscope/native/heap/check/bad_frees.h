/* Judging a release: a double, invalid or mismatched free. */
#pragma once

#include "heap/check/misuse.h"
#include "heap/model/call.h"

/* For the release of anything but a live block of the same family. `block` is what starts there.
 * Returns whether the allocator may be given the address. */
bool cs_judge_release(uintptr_t address, const struct cs_block *block, enum cs_family family,
                      cs_stack_id stack);

/* For a `delete` of a live block of its own family: whether its size and alignment are those that
 * `new` was given. */
CS_INLINE bool cs_is_matching_delete(const struct cs_call *call, const struct cs_block *block) {
    bool is_sized = call->form & CS_SIZED, is_aligned = call->form & CS_ALIGNED;
    return (!is_sized || call->arguments[1] == block->size) &&
           is_aligned == block->is_aligned_new &&
           !(is_aligned && block->start & (call->arguments[1 + is_sized] - 1));
}

/* For one where they are not. */
void cs_judge_delete(const struct cs_call *call, struct cs_block block, cs_stack_id stack);
