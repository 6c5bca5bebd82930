#include "heap/check/buffers.h"

#include "heap/check/callers.h"
#include "heap/check/faults.h"
#include "heap/check/guards.h"
#include "heap/check/uninitialised.h"
#include "heap/model/features.h"
#include "heap/stacks/tracer.h"
#include "heap/tables/blocks.h"
#include "os/pages.h"

static bool is_judged(void) {
    return cs_heap_has(CS_CHECKS) && cs_heap_has(CS_JUDGES_FREES) && cs_works_for_program();
}

static void note(const struct cs_buffer_call *call, struct cs_misuse *misuse) {
    misuse->misused = cs_stack_of_call(&call->caller);
    misuse->function = call->function;
    cs_misuse_note(misuse);
}

/* A block with canaries is found only by its start, since a search would be slow. */
static struct cs_block checked_block_at(uintptr_t address) {
    struct cs_block block = cs_blocks_find(address);
    return block.layout && block.state != CS_BLOCK_FREED ? block
                                                         : cs_guarded_block_near(address, true);
}

/* If the program keeps going, the call must find its pages open. */
static void allow(struct cs_misuse misuse, uintptr_t end) {
    for (struct cs_breach breach; misuse.address < end;
         misuse.address = breach.start + breach.size) {
        breach = cs_allow_access(&misuse);
        if (!breach.size) return;
    }
}

void cs_check_buffer(const struct cs_buffer_call *call, uintptr_t start, size_t size) {
    if (!size || !is_judged()) return;
    struct cs_block block = checked_block_at(start);
    uintptr_t end = block.start + block.size;
    struct cs_misuse misuse;
    if (!cs_explain_access(start, &block, &misuse) &&
        (size <= end - start || !cs_explain_access(end, &block, &misuse)))
        return;
    misuse.access = call->access;
    misuse.fatal = true;
    note(call, &misuse);
    if (block.layout == CS_LAYOUT_GUARDED) allow(misuse, start + CS_MIN(size, UINTPTR_MAX - start));
}

void cs_check_sent(const struct cs_buffer_call *call, uintptr_t start, size_t size) {
    struct cs_misuse misuse;
    if (is_judged() && cs_find_uninitialised(start, size, &misuse)) note(call, &misuse);
}

/* An argument that points into no live block is to blame. If there is none, nothing tells which of
 * the live blocks was too short, or whether another argument was wild. */
void cs_check_failed_call(const struct cs_buffer_call *call, const uintptr_t *arguments,
                          size_t count) {
    for (size_t i = 0; i < count; i++)
        if (cs_guarded_block_near(arguments[i], true).state == CS_BLOCK_HELD) {
            cs_check_buffer(call, arguments[i], 1);
            return;
        }
}

void cs_judge_overlap(const struct cs_buffer_call *call, uintptr_t target) {
    if (!is_judged() || !cs_is_users_code(call->caller.pc)) return;
    note(call, &(struct cs_misuse){CS_OVERLAP, target, .block = {.state = CS_BLOCK_UNKNOWN}});
}

/* It is right to leave the overflow of a product to calloc(), so its factors are what counts. */
void cs_judge_absurd_size(const struct cs_call *call, cs_stack_id stack) {
    bool is_negative = call->operation != CS_CALLOC ||
                       CS_MAX(call->arguments[0], call->arguments[1]) > PTRDIFF_MAX;
    if (is_negative && stack && cs_is_users_code(call->caller.pc))
        cs_misuse_note(&(struct cs_misuse){CS_ABSURD_SIZE, .misused = stack});
}
