/* The DWARF expressions that unwind tables use for signal frames, PLT stubs, and stacks that were
 * realigned or switched. */
#include "unwind/tables.h"

enum operation {
    ADDR = 0x03,
    DEREF = 0x06,
    CONST1U = 0x08,
    CONST8S = 0x0f,
    CONSTU,
    CONSTS,
    DUP,
    DROP,
    OVER,
    PICK,
    SWAP,
    AND = 0x1a,
    MINUS = 0x1c,
    MUL = 0x1e,
    NEG,
    NOT,
    OR,
    PLUS,
    PLUS_UCONST,
    SHL,
    SHR,
    XOR = 0x27,
    BRA,
    EQ,
    GE,
    GT,
    LE,
    LT,
    NE,
    SKIP,
    LIT0,
    LIT31 = 0x4f,
    BREG0 = 0x70,
    BREG31 = 0x8f,
    NOP = 0x96,
};

struct machine {
    struct cs_reader code;
    uintptr_t start;
    const struct cs_registers *registers;
    uintptr_t stack[16];
    size_t depth;
};

static uintptr_t fail(struct machine *machine) {
    machine->code.failed = true;
    return 0;
}

static void push(struct machine *machine, uintptr_t value) {
    if (machine->depth == CS_COUNT(machine->stack))
        fail(machine);
    else
        machine->stack[machine->depth++] = value;
}

static uintptr_t pop(struct machine *machine) {
    return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static uintptr_t pick(struct machine *machine, size_t index) {
    return index < machine->depth ? machine->stack[machine->depth - 1 - index] : fail(machine);
}

static void jump_if(struct machine *machine, bool condition) {
    uintptr_t distance = (uintptr_t)cs_read_signed(&machine->code, 2);
    if (condition) machine->code.at += distance;
    if (machine->code.at < machine->start) fail(machine);
}

static uintptr_t combine(struct machine *machine, unsigned operation) {
    uintptr_t right = pop(machine), left = pop(machine);
    switch (operation) {
    case AND: return left & right;
    case OR: return left | right;
    case XOR: return left ^ right;
    case PLUS: return left + right;
    case MINUS: return left - right;
    case MUL: return left * right;
    case SHL: return right < 8 * CS_WORD ? left << right : 0;
    case SHR: return right < 8 * CS_WORD ? left >> right : 0;
    case EQ: return left == right;
    case NE: return left != right;
    case GE: return (intptr_t)left >= (intptr_t)right;
    case GT: return (intptr_t)left > (intptr_t)right;
    case LE: return (intptr_t)left <= (intptr_t)right;
    case LT: return (intptr_t)left < (intptr_t)right;
    case SWAP: push(machine, right); return left;
    default: return fail(machine);
    }
}

/* The result of an operation that pushes one. */
static uintptr_t compute(struct machine *machine, unsigned operation) {
    struct cs_reader *code = &machine->code;
    if (operation >= LIT0 && operation <= LIT31) return operation - LIT0;
    if (operation >= BREG0 && operation <= BREG31) {
        unsigned number = operation - BREG0;
        if (number >= CS_REGISTER_COUNT || !(machine->registers->known >> number & 1))
            return fail(machine);
        return machine->registers->value[number] + cs_read_sleb(code);
    }
    if (operation >= CONST1U && operation <= CONST8S) {
        unsigned size = 1U << (operation - CONST1U) / 2;
        return (uintptr_t)(operation & 1 ? cs_read_signed(code, size)
                                         : cs_read_unsigned(code, size));
    }
    switch (operation) {
    case ADDR: return (uintptr_t)cs_read_unsigned(code, CS_WORD);
    case CONSTU: return cs_read_uleb(code);
    case CONSTS: return cs_read_sleb(code);
    case DEREF: return cs_peek(pop(machine));
    case DUP: return pick(machine, 0);
    case OVER: return pick(machine, 1);
    case PICK: return pick(machine, cs_read_byte(code));
    case NEG: return 0 - pop(machine);
    case NOT: return ~pop(machine);
    case PLUS_UCONST: return pop(machine) + cs_read_uleb(code);
    default: return combine(machine, operation);
    }
}

bool cs_evaluate(uintptr_t block, const struct cs_registers *registers, uintptr_t *value) {
    enum { MOST_STEPS = 256 };
    struct machine machine = {.code = {block, UINTPTR_MAX, false}, .registers = registers};
    uintptr_t length = cs_read_uleb(&machine.code);
    machine.start = machine.code.at;
    machine.code.end = machine.start + length;
    push(&machine, *value);
    for (int steps = 0; cs_reader_has_more(&machine.code); steps++) {
        unsigned operation = cs_read_byte(&machine.code);
        if (steps == MOST_STEPS) return false;
        if (operation == DROP)
            pop(&machine);
        else if (operation == SKIP || operation == BRA)
            jump_if(&machine, operation == SKIP || pop(&machine));
        else if (operation != NOP)
            push(&machine, compute(&machine, operation));
    }
    *value = pop(&machine);
    return !machine.code.failed;
}
