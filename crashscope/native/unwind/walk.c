#include "unwind/walk.h"

#include "target/modules.h"
#include "unwind/derive.h"
#include "unwind/guesses.h"
#include "unwind/rules.h"
#include "unwind/signal_frame.h"

enum {
    /* Beyond this depth cached rules are used, or an overflowed stack would take seconds. */
    CAREFUL_DEPTH = 256,
    /* This is more than fit a stack of 32 MB. */
    MOST_FRAMES = 1 << 22,
};

static bool is_known(const struct cs_registers *registers, uintptr_t number) {
    return number < CS_REGISTER_COUNT && registers->known >> number & 1;
}

static struct cs_caller to_frame(const struct cs_registers *registers) {
    uintptr_t fp = is_known(registers, CS_REGISTER_FP) ? registers->value[CS_REGISTER_FP] : 0;
    return (struct cs_caller){registers->pc, registers->value[CS_REGISTER_SP], fp};
}

static void set_frame(struct cs_registers *registers, struct cs_caller frame) {
    registers->pc = frame.pc;
    registers->value[CS_REGISTER_SP] = frame.sp;
    registers->value[CS_REGISTER_FP] = frame.fp;
    registers->known = 1ULL << CS_REGISTER_SP | (frame.fp ? 1ULL << CS_REGISTER_FP : 0);
}

struct cs_walk cs_walk_from(const struct cs_registers *registers, enum cs_found_by found_by) {
    return (struct cs_walk){.registers = *registers, .found_by = found_by};
}

struct cs_walk cs_walk_from_caller(struct cs_caller caller) {
    struct cs_walk walk = {.found_by = CS_BY_TABLES};
    set_frame(&walk.registers, caller);
    return walk;
}

/* A return address may be the first byte of the next function, if the call never returns. */
static uintptr_t address_to_look_up(const struct cs_walk *walk) {
    return walk->registers.pc - !cs_is_interrupted(walk->found_by);
}

/* Works out the caller's value of one register. False if it is lost. */
static bool recover(const struct cs_registers *callee, const struct cs_row *row, uintptr_t cfa,
                    size_t column, uintptr_t *value) {
    uintptr_t operand = row->operands[column];
    *value = cfa;
    switch (row->kinds[column]) {
    case CS_UNCHANGED:
        if (column == CS_REGISTER_SP) return true;
        *value = callee->value[column];
        return is_known(callee, column) &&
               (CS_CALLEE_SAVED >> column & 1 || (column == CS_REGISTER_RA && !CS_CALL_PUSHES));
    case CS_IN_REGISTER:
        if (!is_known(callee, operand)) return false;
        *value = callee->value[operand];
        return true;
    case CS_IS_OFFSET: *value += operand; return true;
    case CS_IS_EXPRESSION: return cs_evaluate(operand, callee, value);
    case CS_AT_OFFSET: *value += operand; break;
    case CS_AT_EXPRESSION:
        if (!cs_evaluate(operand, callee, value)) return false;
        break;
    default: return false;
    }
    if (!cs_readable(*value)) return false;
    *value = cs_peek(*value);
    return true;
}

static bool apply_row(struct cs_walk *walk, const struct cs_function_entry *entry,
                      const struct cs_row *row) {
    const struct cs_registers *callee = &walk->registers;
    uintptr_t cfa = 0;
    if (row->cfa_expression) {
        if (!cs_evaluate(row->cfa_expression, callee, &cfa)) return false;
    } else {
        if (!is_known(callee, row->cfa_register)) return false;
        cfa = callee->value[row->cfa_register] + row->cfa_offset;
    }

    struct cs_registers caller = {.known = 0};
    for (size_t column = 0; column < CS_REGISTER_COUNT; column++)
        if (recover(callee, row, cfa, column, &caller.value[column]))
            caller.known |= 1ULL << column;
    if (!is_known(&caller, entry->return_column) || !is_known(&caller, CS_REGISTER_SP))
        return false;
    caller.pc = cs_arch_return_address(caller.value[entry->return_column]);
    /* The call has overwritten the caller's own link register. */
    if (!CS_CALL_PUSHES) caller.known &= ~(1ULL << CS_REGISTER_RA);

    /* Only a signal frame, or code that switches stacks, may lead to a lower address. */
    bool climbs =
        caller.value[CS_REGISTER_SP] + cs_is_interrupted(walk->found_by) > cs_walk_sp(walk);
    bool may_descend =
        (entry->is_signal_frame || row->cfa_expression) && walk->depth < CAREFUL_DEPTH;
    if (!(climbs || may_descend) || !(caller.pc || entry->is_signal_frame)) return false;
    walk->registers = caller;
    walk->found_by = entry->is_signal_frame ? CS_BY_SIGNAL : CS_BY_TABLES;
    return true;
}

static bool step_out_of_handler(struct cs_walk *walk) {
    uintptr_t offset = cs_signal_frame_offset(walk->registers.pc);
    if (!offset || !cs_readable(cs_walk_sp(walk) + offset)) return false;
    struct cs_registers caller;
    cs_read_signal_frame(cs_walk_sp(walk) + offset, &caller);
    if (caller.value[CS_REGISTER_SP] <= cs_walk_sp(walk) && walk->depth >= CAREFUL_DEPTH)
        return false;
    walk->registers = caller;
    walk->found_by = CS_BY_SIGNAL;
    return true;
}

/* Sets `*function` to the start of the frame's function if the tables know it. */
static bool step_by_row(struct cs_walk *walk, uintptr_t *function) {
    uintptr_t address = address_to_look_up(walk);
    struct cs_function_entry entry;
    struct cs_row row;
    if (!cs_find_function_entry(address, &entry) || !cs_compute_row(&entry, address, &row))
        return false;
    *function = entry.start;
    walk->at_root = row.kinds[entry.return_column] == CS_UNDEFINED;
    return !walk->at_root && apply_row(walk, &entry, &row);
}

/* A row that was derived from code may be wrong, so the address that it leads to must follow a
 * call. */
static bool step_by_code(struct cs_walk *walk) {
    static const struct cs_function_entry entry = {.return_column = CS_REGISTER_RA};
    struct cs_row row;
    if (!cs_derive_row(walk->registers.pc, cs_is_interrupted(walk->found_by), &row)) return false;
    walk->at_root = row.kinds[CS_REGISTER_RA] == CS_UNDEFINED;
    struct cs_walk next = *walk;
    uintptr_t target;
    if (walk->at_root || !apply_row(&next, &entry, &row) ||
        !(cs_arch_follows_call(next.registers.pc, &target) ||
          cs_signal_frame_offset(next.registers.pc)))
        return false;
    *walk = next;
    walk->found_by = CS_BY_CODE;
    return true;
}

/* Steps by the methods that are no guess: a signal frame, the tables, or the machine code. */
static bool step_for_certain(struct cs_walk *walk, uintptr_t *function) {
    return step_out_of_handler(walk) || step_by_row(walk, function) ||
           (!*function && step_by_code(walk));
}

static bool step_by_rule(struct cs_walk *walk) {
    if (walk->depth < CAREFUL_DEPTH || cs_is_interrupted(walk->found_by)) return false;
    struct cs_caller frame = to_frame(&walk->registers);
    union cs_rule rule = cs_rule_for(frame.pc);
    if (!cs_rule_is_simple(rule) || !cs_apply_rule(&frame, rule)) return false;
    set_frame(&walk->registers, frame);
    walk->found_by = rule.derived ? CS_BY_CODE : CS_BY_TABLES;
    return true;
}

/* Where the return address is until a function's first instruction has run; 0 if unknown. */
static uintptr_t fresh_return_address(const struct cs_walk *walk) {
    if (!cs_is_interrupted(walk->found_by)) return 0;
    if (CS_CALL_PUSHES) return cs_peek(cs_walk_sp(walk));
    return is_known(&walk->registers, CS_REGISTER_RA)
               ? cs_arch_return_address(walk->registers.value[CS_REGISTER_RA])
               : 0;
}

static bool step_by_guess(struct cs_walk *walk, uintptr_t function) {
    struct cs_caller frame = to_frame(&walk->registers);
    if (!function && cs_guess_frameless(&frame, fresh_return_address(walk)))
        walk->found_by = CS_BY_STACK_POINTER;
    else if (!function && cs_follow_frame_pointer(&frame))
        walk->found_by = CS_BY_FRAME_POINTER;
    else if (cs_guess_by_scan(&frame, function))
        walk->found_by = CS_BY_SCAN;
    else
        return false;
    set_frame(&walk->registers, frame);
    return true;
}

bool cs_walk_step(struct cs_walk *walk) {
    uintptr_t function = 0;
    if (walk->depth++ == MOST_FRAMES) return false;
    if (step_by_rule(walk) || step_for_certain(walk, &function)) return true;
    return !walk->at_root && step_by_guess(walk, function);
}

uintptr_t cs_walk_function(const struct cs_walk *walk) {
    uintptr_t address = address_to_look_up(walk);
    struct cs_function_entry entry;
    return cs_find_function_entry(address, &entry) ? entry.start : cs_exported_function_at(address);
}

static bool step_realigned(struct cs_caller *frame, union cs_rule rule) {
    uintptr_t cfa = cs_peek(frame->fp - rule.slot * CS_WORD);
    if (cfa <= frame->sp) return false;
    *frame = (struct cs_caller){cs_peek(cfa - CS_WORD), cfa, cs_peek(frame->fp)};
    return frame->pc != 0;
}

bool cs_step_without_rule(struct cs_caller *frame, union cs_rule rule) {
    if (rule.kind == CS_RULE_REALIGNED) return step_realigned(frame, rule);
    if (rule.kind == CS_RULE_NO_TABLE) return cs_follow_frame_pointer(frame);
    struct cs_walk walk = cs_walk_from_caller(*frame);
    uintptr_t function = 0;
    if (!step_for_certain(&walk, &function) || !walk.registers.pc) return false;
    *frame = to_frame(&walk.registers);
    /* Rules are looked up one byte back, as suits a return address. */
    if (walk.found_by == CS_BY_SIGNAL) frame->pc++;
    return true;
}

enum cs_found_by cs_step_method(uintptr_t return_address) {
    if (!return_address) return CS_BY_TABLES;
    union cs_rule rule = cs_rule_for(return_address);
    return rule.kind == CS_RULE_NO_TABLE ? CS_BY_FRAME_POINTER
           : rule.kind == CS_RULE_SIGNAL ? CS_BY_SIGNAL
           : rule.derived                ? CS_BY_CODE
                                         : CS_BY_TABLES;
}
