#include "heap/check/bad_frees.h"

#include "heap/check/callers.h"
#include "heap/check/checked_blocks.h"
#include "heap/check/guards.h"
#include "heap/check/uninitialised.h"
#include "heap/model/features.h"
#include "heap/model/system.h"
#include "heap/tables/blocks.h"
#include "heap/tables/stack_tree.h"
#include "target/memory.h"
#include "target/modules.h"

static bool called_from(cs_stack_id stack, uintptr_t address) {
    struct cs_module module;
    return stack && cs_module_at(address, &module) &&
           cs_module_holds(&module, cs_node_of(stack)->frame);
}

/* A library with a private C++ runtime calls malloc() and free() for its new and delete, and may
 * rightly exchange blocks with other modules. So mixing malloc() with delete, or new with free(),
 * is a mismatch only within one module, or where the C library itself allocated. Python's allocator
 * may be built on malloc(), so it may free a block of any family. */
static bool is_mismatch(const struct cs_block *block, enum cs_family family, cs_stack_id stack) {
    if (!stack || !block->allocated || family == CS_FAMILY_PYTHON) return false;
    if (block->family == CS_FAMILY_PYTHON) return true;
    if (cs_heap.operators_are_mixed) return false;
    if (block->family != CS_FAMILY_MALLOC && family != CS_FAMILY_MALLOC) return true;
    return called_from(block->allocated, cs_node_of(stack)->frame) ||
           called_from(block->allocated, (uintptr_t)cs_allocator.allocate);
}

/* Whether the address is that of the first element of an array from new[]. If the elements have
 * destructors, the compiler puts their count before them, padded to their alignment. */
static bool is_first_object(const struct cs_block *block, uintptr_t address) {
    uintptr_t offset = address - block->start, count = cs_peek(address - CS_WORD);
    return block->state == CS_BLOCK_LIVE && block->family == CS_FAMILY_NEW_ARRAY &&
           offset >= CS_WORD && address % offset == 0 && count &&
           (block->size - offset) % count == 0;
}

/* The live block from which a pointer may have been moved: to its end, or to a header before it. */
static struct cs_block block_beside(uintptr_t address) {
    struct cs_block block = cs_blocks_below(address);
    if (block.state == CS_BLOCK_LIVE && address == block.start + block.size) return block;
    block = cs_blocks_below(address + 2 * CS_WORD);
    return block.state == CS_BLOCK_LIVE && block.start > address ? block : (struct cs_block){0};
}

/* Decides what kind of misuse it is to free an address that is in no known block. Returns false if
 * it may be no misuse, because the address could be that of a block that we never saw. */
static bool judge_stray(struct cs_misuse *misuse) {
    uintptr_t address = misuse->address;
    if (!cs_guards_hold(address) && !cs_os_is_never_unseen_block(address)) return false;
    if (cs_regions_recall(address, &misuse->block)) return true;
    struct cs_misuse unset;
    if (cs_heap_has(CS_HAS_CHECKED_BLOCKS) && cs_explain_uninitialised(address, &unset)) {
        unset.misused = misuse->misused;
        unset.fatal = true;
        *misuse = unset;
        return true;
    }
    misuse->block = block_beside(address);
    bool is_poison = cs_heap_has(CS_HAS_CHECKED_BLOCKS) && cs_is_near_poison(address);
    /* `delete[]` steps back over a count that is not there. */
    bool lacks_count = misuse->released_by == CS_FAMILY_NEW_ARRAY &&
                       misuse->block.start > address && misuse->block.family != CS_FAMILY_NEW_ARRAY;
    if (is_poison) misuse->access = "pointer";
    misuse->kind = is_poison     ? CS_USE_AFTER_FREE
                   : lacks_count ? CS_MISMATCHED_FREE
                                 : CS_INVALID_FREE;
    return true;
}

bool cs_judge_release(uintptr_t address, const struct cs_block *block, enum cs_family family,
                      cs_stack_id stack) {
    struct cs_misuse misuse = {CS_DOUBLE_FREE, address, *block, stack, family, .fatal = true};
    if (block->state == CS_BLOCK_LIVE) {
        misuse.kind = CS_MISMATCHED_FREE;
        misuse.fatal = block->family == CS_FAMILY_PYTHON && !block->layout;
        if (!is_mismatch(block, family, stack)) return true;
        cs_misuse_note(&misuse);
        return !misuse.fatal;
    }
    bool was_freed = block->state == CS_BLOCK_HELD || (block->state && block->allocated);
    /* Python's allocator cuts its blocks out of others, so it is judged only by its own record. */
    if (family == CS_FAMILY_PYTHON) {
        if (was_freed) cs_misuse_note(&misuse);
        return !was_freed;
    }
    struct cs_block around = cs_blocks_around(address);
    if (around.state && around.start != address) {
        bool is_array = family != CS_FAMILY_NEW_ARRAY && is_first_object(&around, address);
        misuse.kind = is_array ? CS_MISMATCHED_FREE : CS_INVALID_FREE;
        misuse.block = around;
    } else if (!was_freed && !judge_stray(&misuse)) {
        return true;
    }
    cs_misuse_note(&misuse);
    return false;
}

/* Most allocators ignore both arguments, and libraries have long got away with wrong ones. */
void cs_judge_delete(const struct cs_call *call, struct cs_block block, cs_stack_id stack) {
    bool has_wrong_size = call->form & CS_SIZED && call->arguments[1] != block.size;
    if (!cs_heap_has(CS_JUDGES_FREES) || cs_heap.operators_are_mixed || !block.allocated ||
        (has_wrong_size && cs_heap.sizes_are_rounded) || !cs_is_users_code(call->caller.pc))
        return;
    cs_misuse_note(&(struct cs_misuse){CS_MISMATCHED_FREE, block.start, block, stack, block.family,
                                       .access = has_wrong_size ? "size" : "alignment",
                                       .given_size = has_wrong_size ? call->arguments[1] : 0});
}
