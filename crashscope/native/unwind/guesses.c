#include "unwind/guesses.h"

#include "target/modules.h"
#include "unwind/rules.h"
#include "unwind/signal_frame.h"
#include "unwind/tables.h"

enum {
    LARGEST_FRAME = 8 << 20,     /* a whole stack of the usual size */
    LARGEST_FUNCTION = 64 << 10, /* few are longer, other than generated ones */
    SCANNED_WORDS = 2048,        /* the further a search goes, the likelier a stale address is */
};

static bool could_be_frame(uintptr_t fp, uintptr_t sp) {
    return fp % CS_WORD == 0 && fp - sp < LARGEST_FRAME;
}

/* Where calls do not push, a return address may be saved anywhere in its frame, so its place gives
 * only the least that the caller's sp can be. The caller's own frame pointer gives the rest. */
static bool settle_sp_by_fp(struct cs_caller *frame) {
    if (CS_CALL_PUSHES) return true;
    union cs_rule rule = cs_rule_for(frame->pc);
    if (rule.kind != CS_RULE_FROM_SP) return true; /* the next step does not need it */
    uintptr_t sp = frame->fp - cs_rule_fp_address(rule, rule.cfa_words * CS_WORD);
    if (!rule.saves_fp || !could_be_frame(sp, frame->sp)) return false;
    frame->sp = sp;
    return true;
}

/* Where the frame pointer does not settle it, the caller's sp is taken to be the lowest from which
 * the next step finds a return address. */
static void settle_sp_by_scan(struct cs_caller *frame) {
    enum { ALIGNMENT = 16 };
    union cs_rule rule = cs_rule_for(frame->pc);
    uintptr_t first = (frame->sp + ALIGNMENT - 1) & -(uintptr_t)ALIGNMENT, target;
    for (uintptr_t sp = first; sp < first + SCANNED_WORDS * CS_WORD; sp += ALIGNMENT) {
        uintptr_t slot = cs_rule_ra_address(rule, sp + rule.cfa_words * CS_WORD);
        if (!cs_arch_follows_call(cs_peek_return_address(slot), &target)) continue;
        frame->sp = sp;
        return;
    }
}

bool cs_follow_frame_pointer(struct cs_caller *frame) {
    if (!could_be_frame(frame->fp, frame->sp)) return false;
    uintptr_t return_address = cs_peek_return_address(frame->fp + CS_WORD), target;
    if (!cs_arch_follows_call(return_address, &target)) return false;
    *frame = (struct cs_caller){return_address, frame->fp + 2 * CS_WORD, cs_peek(frame->fp)};
    if (!settle_sp_by_fp(frame)) settle_sp_by_scan(frame);
    return true;
}

bool cs_guess_frameless(struct cs_caller *frame, uintptr_t return_address) {
    uintptr_t target, framed_target;
    /* The kernel enters a signal handler with no call. */
    if (!cs_arch_follows_call(return_address, &target) && !cs_signal_frame_offset(return_address))
        return false;

    /* A link register keeps the return address after the function has saved it in a frame. */
    if (!CS_CALL_PUSHES && could_be_frame(frame->fp, frame->sp) && cs_readable(frame->pc) &&
        cs_peek_return_address(frame->fp + CS_WORD) == return_address)
        return false;

    /* The word at sp may be left over from an earlier call. So it is compared with the return
     * address that the frame pointer gives: of the two calls, the one whose target is the nearer
     * before pc is taken to have entered this function. */
    struct cs_caller framed = *frame;
    if (target && cs_follow_frame_pointer(&framed) &&
        cs_arch_follows_call(framed.pc, &framed_target) && framed_target &&
        frame->pc - framed_target < CS_MIN(frame->pc - target, (uintptr_t)LARGEST_FUNCTION))
        return false;
    frame->pc = return_address;
    frame->sp += CS_CALL_PUSHES * CS_WORD;
    return true;
}

/* Whether a call of `target` can have led into `function`. Within a module a direct call goes to
 * the function itself; into another it goes through a stub, which starts no table entry. */
static bool may_lead_to(uintptr_t target, uintptr_t function, const struct cs_module *caller) {
    if (!target || !function || target == function) return true;
    struct cs_function_entry entry;
    bool is_stub = !cs_find_function_entry(target, &entry) || entry.start != target;
    return is_stub && !cs_within(function, caller->start, caller->end);
}

static bool scan(struct cs_caller *frame, uintptr_t function) {
    uintptr_t end = frame->sp + SCANNED_WORDS * CS_WORD;
    for (uintptr_t slot = frame->sp; slot < end && cs_readable(slot); slot += CS_WORD) {
        uintptr_t word = cs_peek_return_address(slot), target;
        struct cs_module module;
        if (!cs_arch_follows_call(word, &target) || !cs_module_at(word, &module) ||
            !cs_module_is_code(&module, word) || !may_lead_to(target, function, &module))
            continue;
        /* A function with a frame saves its caller's fp just below the return address. */
        uintptr_t saved_fp = cs_peek(slot - CS_WORD);
        if (!could_be_frame(frame->fp, slot))
            frame->fp = could_be_frame(saved_fp, slot) ? saved_fp : 0;
        frame->pc = word;
        frame->sp = slot + CS_WORD;
        if (!settle_sp_by_fp(frame)) settle_sp_by_scan(frame);
        return true;
    }
    return false;
}

bool cs_guess_by_scan(struct cs_caller *frame, uintptr_t function) {
    /* The second search finds the caller of a function that was entered by a jump. */
    return scan(frame, function) || (function && scan(frame, 0));
}
