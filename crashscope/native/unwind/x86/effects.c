#include "unwind/effects.h"

#include "target/memory.h"
#include "unwind/x86/encoding.h"

enum { WORD = CS_WORD, EBX = 3, SP = 4, BP = 5 };

static enum cs_role role_of(unsigned number) {
    return number == SP ? CS_ROLE_SP : number == BP ? CS_ROLE_FP : CS_ROLE_OTHER;
}

static void add_push(struct cs_effects *effects, enum cs_role role) {
    cs_add_effect(effects, CS_SETS, CS_ROLE_SP, CS_ROLE_SP, -WORD);
    cs_add_effect(effects, CS_STORES, role, CS_ROLE_SP, 0);
}

static void add_pop(struct cs_effects *effects, enum cs_role role) {
    cs_add_effect(effects, CS_LOADS, role, CS_ROLE_SP, 0);
    cs_add_effect(effects, CS_SETS, CS_ROLE_SP, CS_ROLE_SP, WORD);
}

static void add_overwrite(struct cs_effects *effects, enum cs_role role) {
    cs_add_effect(effects, CS_SETS, role, CS_ROLE_OTHER, 0);
}

static void add_return(struct cs_effects *effects) {
    effects->flow = CS_FLOW_RETURN;
    add_pop(effects, CS_ROLE_RA);
}

/* 32-bit code learns its own address by calling the next instruction, or a function that is only
 * `mov (%esp), %reg; ret`. Neither counts as a call. */
static void add_direct_call(struct cs_effects *effects) {
    if (effects->target == effects->next)
        add_push(effects, CS_ROLE_OTHER);
    else if (CS_WORD == 8 || (cs_peek32(effects->target) & 0xffffc7ff) != 0xc324048b)
        effects->flow = CS_FLOW_CALL;
}

/* A jump through one fixed slot leads to another function; through a table, within this one. */
static void add_indirect_jump(struct cs_effects *effects, const struct cs_x86_instruction *jump) {
    bool fixed = jump->base >= CS_X86_NO_REGISTER || (CS_WORD == 4 && jump->base == EBX);
    if (jump->in_memory && fixed && !jump->indexed)
        add_return(effects);
    else
        effects->flow = CS_FLOW_UNKNOWN;
}

static void add_move(struct cs_effects *effects, const struct cs_x86_instruction *move) {
    enum { STORE = 0x89, LOAD = 0x8b };
    enum cs_role reg = role_of(move->reg), other = role_of(move->base);
    enum cs_role base = move->wide && !move->indexed ? other : CS_ROLE_OTHER;
    if (move->opcode == STORE && !move->in_memory)
        cs_add_effect(effects, CS_SETS, other, move->wide ? reg : CS_ROLE_OTHER, 0);
    else
        cs_add_effect(effects,
                      move->opcode == STORE                     ? CS_STORES
                      : move->opcode == LOAD && move->in_memory ? CS_LOADS
                                                                : CS_SETS,
                      reg, base, move->displacement);
}

static void add_with_constant(struct cs_effects *effects, const struct cs_x86_instruction *sum) {
    enum { ADD = 0, SUB = 5, CMP = 7 };
    unsigned operation = sum->reg % 8;
    if (sum->in_memory || sum->base != SP || operation == CMP) return;
    uint32_t offset = operation == SUB ? 0 - (uint32_t)sum->immediate : (uint32_t)sum->immediate;
    cs_add_effect(effects, CS_SETS, CS_ROLE_SP,
                  operation == ADD || operation == SUB ? CS_ROLE_SP : CS_ROLE_OTHER,
                  (int32_t)offset);
}

static void add_effects(struct cs_effects *effects, const struct cs_x86_instruction *instruction) {
    switch (instruction->opcode) {
    case 0x50 ... 0x57: add_push(effects, role_of(instruction->low_register)); break;
    case 0x58 ... 0x5f: add_pop(effects, role_of(instruction->low_register)); break;
    case 0x68: /* push a constant, or the flags */
    case 0x6a:
    case 0x9c: add_push(effects, CS_ROLE_OTHER); break;
    case 0x8f: /* pop to memory, or the flags */
    case 0x9d: add_pop(effects, CS_ROLE_OTHER); break;
    case 0x81:
    case 0x83: add_with_constant(effects, instruction); break;
    case 0x89: /* mov, mov and lea */
    case 0x8b:
    case 0x8d: add_move(effects, instruction); break;
    case 0x01: /* add, and, sub and xchg, into the second operand */
    case 0x21:
    case 0x29:
    case 0x87:
        if (!instruction->in_memory) add_overwrite(effects, role_of(instruction->base));
        break;
    case 0x03: /* add, and and sub, into the first */
    case 0x23:
    case 0x2b: add_overwrite(effects, role_of(instruction->reg)); break;
    case 0xc9: /* leave */
        cs_add_effect(effects, CS_SETS, CS_ROLE_SP, CS_ROLE_FP, 0);
        add_pop(effects, CS_ROLE_FP);
        break;
    case 0xc2:
    case 0xc3: add_return(effects); break;
    case 0xe8: add_direct_call(effects); break;
    case 0xe9:
    case 0xeb: effects->flow = CS_FLOW_JUMP; break;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case CS_X86_ESCAPE + 0x80 ... CS_X86_ESCAPE + 0x8f: effects->flow = CS_FLOW_BRANCH; break;
    case CS_X86_ESCAPE + 0x0b: effects->flow = CS_FLOW_TRAP; break; /* ud2 */
    case 0xff:
        if (instruction->reg % 8 == 2) effects->flow = CS_FLOW_CALL;
        if (instruction->reg % 8 == 4) add_indirect_jump(effects, instruction);
        if (instruction->reg % 8 == 6) add_push(effects, CS_ROLE_OTHER);
        break;
    default: break;
    }
}

struct cs_effects cs_arch_effects_at(uintptr_t address) {
    struct cs_x86_instruction instruction;
    if (!cs_x86_split(address, &instruction)) return (struct cs_effects){.flow = CS_FLOW_UNKNOWN};
    struct cs_effects effects = {.next = instruction.end,
                                 .target = instruction.end + (uintptr_t)instruction.immediate};
    add_effects(&effects, &instruction);
    return effects;
}
