#include "heap/check/faults.h"

#include "heap/check/checked_blocks.h"
#include "heap/check/guards.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/blocks.h"
#include "target/memory.h"

struct nearest {
    uintptr_t address, distance;
    struct cs_block block;
};

/* Running off the end is far more common than the reverse, so a block above counts as further. */
static void keep_nearest_guarded(const struct cs_block *block, void *state) {
    struct nearest *nearest = state;
    uintptr_t address = nearest->address, end = block->start + block->size;
    if (block->layout != CS_LAYOUT_GUARDED) return;
    uint64_t distance = address < block->start ? 2 * (uint64_t)(block->start - address)
                        : address >= end       ? address - end + 1
                                               : 0;
    if (distance >= nearest->distance) return;
    nearest->distance = (uintptr_t)distance;
    nearest->block = *block;
}

/* A block that is more than eight pages from the fault, which is over twice the width of a guard,
 * is not blamed for it. */
static bool explain_guard(uintptr_t address, struct cs_misuse *misuse) {
    struct nearest nearest = {address, .distance = 8 * cs_os_page_size()};
    cs_blocks_each(keep_nearest_guarded, &nearest, false);
    const struct cs_block *block = &nearest.block;
    enum cs_misuse_kind kind = block->state == CS_BLOCK_HELD ? CS_USE_AFTER_FREE
                               : address < block->start      ? CS_UNDERFLOW
                                                             : CS_OVERFLOW;
    *misuse = (struct cs_misuse){kind, address, .block = *block};
    return block->state == CS_BLOCK_HELD || (block->state && nearest.distance);
}

struct suspects {
    const struct cs_registers *registers;
    struct cs_misuse *misuse;
    size_t count;
};

static void note_if_in_register(const struct cs_block *block, void *state) {
    struct suspects *suspects = state;
    if (block->state != CS_BLOCK_HELD || block->layout == CS_LAYOUT_GUARDED) return;
    for (size_t i = 0; i < CS_REGISTER_COUNT; i++) {
        uintptr_t value = suspects->registers->value[i];
        if (!(suspects->registers->known >> i & 1) || !cs_block_holds(block, value)) continue;
        struct cs_block *chosen = &suspects->misuse->block;
        /* Blocks that were allocated and freed by the same stacks would give the same report, so
         * they count as one suspect. */
        if (!suspects->count || chosen->allocated != block->allocated ||
            chosen->freed != block->freed)
            suspects->count++;
        *suspects->misuse =
            (struct cs_misuse){CS_USE_AFTER_FREE, value, .block = *block, .access = "pointer"};
        return;
    }
}

/* A fault at the poison pattern means that a pointer was read from a freed block. If the registers
 * point into just one such block, that is the one. On a 64-bit CPU the pattern is no valid address,
 * and the fault comes with none, so the registers are searched for the pattern instead. */
static bool explain_poison(const struct cs_fault *fault, struct cs_misuse *misuse) {
    bool poisoned = cs_is_near_poison(fault->address);
    for (size_t i = 0; i < CS_REGISTER_COUNT && !fault->address; i++)
        poisoned |= cs_is_near_poison(fault->registers.value[i]);
    struct suspects suspects = {&fault->registers, misuse, 0};
    if (poisoned) cs_blocks_each(note_if_in_register, &suspects, false);
    return suspects.count == 1;
}

bool cs_explain_fault(const struct cs_fault *fault, struct cs_misuse *misuse) {
    if (fault->sent || !cs_heap_has(CS_HAS_CHECKED_BLOCKS)) return false;
    bool explained = cs_guards_hold(fault->address) ? explain_guard(fault->address, misuse)
                                                    : explain_poison(fault, misuse);
    misuse->fatal = misuse->by_fault = true;
    return explained;
}

void cs_check_system_call(uintptr_t buffer, size_t size, const char *access,
                          const struct cs_caller *caller) {
    if (!cs_guards_hold(buffer) || !cs_heap_has(CS_JUDGES_FREES)) return;
    uintptr_t at = buffer, page = cs_os_page_size();
    while (at - buffer < size && cs_readable(at)) at = (at + page) & -page;
    struct cs_misuse misuse;
    if (at - buffer >= size || !explain_guard(at, &misuse)) return;
    misuse.misused = cs_stack_of_call(caller);
    misuse.access = access;
    misuse.fatal = true;
    cs_misuse_note(&misuse);
}

static void note_if_damaged(const struct cs_block *block, void *unused) {
    (void)unused;
    struct cs_misuse misuse;
    if (block->layout && cs_checked_is_damaged(block, &misuse)) cs_misuse_note(&misuse);
}

void cs_note_damaged_blocks(void) {
    if (cs_heap_has(CS_HAS_CHECKED_BLOCKS)) cs_blocks_each(note_if_damaged, NULL, false);
}
