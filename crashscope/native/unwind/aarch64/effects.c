#include "unwind/effects.h"

#include "target/memory.h"

enum { LENGTH = 4 };

static uint32_t field(uint32_t code, unsigned lowest, unsigned bits) {
    return code >> lowest & ((1U << bits) - 1);
}

static int32_t signed_field(uint32_t code, unsigned lowest, unsigned bits) {
    return (int32_t)(field(code, lowest, bits) ^ 1U << (bits - 1)) - (1 << (bits - 1));
}

/* As an address or a sum, register 31 is sp. */
static enum cs_role base_at(uint32_t code, unsigned lowest) {
    uint32_t number = field(code, lowest, 5);
    return number == CS_REGISTER_SP   ? CS_ROLE_SP
           : number == CS_REGISTER_FP ? CS_ROLE_FP
           : number == CS_REGISTER_RA ? CS_ROLE_RA
                                      : CS_ROLE_OTHER;
}

/* As data, it is zero. */
static enum cs_role data_at(uint32_t code, unsigned lowest) {
    bool is_vector = field(code, 26, 1);
    return is_vector || base_at(code, lowest) == CS_ROLE_SP ? CS_ROLE_OTHER : base_at(code, lowest);
}

/* A load or store of one register or, if `second` is not CS_ROLE_OTHER, of two. */
static void add_transfer(struct cs_effects *effects, uint32_t code, enum cs_role second,
                         unsigned mode, int32_t offset) {
    enum { THEN_MOVES_BASE = 1, FIRST_MOVES_BASE = 3 };
    enum cs_effect_kind kind = field(code, 22, 1) ? CS_LOADS : CS_STORES;
    enum cs_role base = base_at(code, 5);
    int32_t at = mode == THEN_MOVES_BASE ? 0 : offset;
    cs_add_effect(effects, kind, second, base, at + (int32_t)CS_WORD);
    cs_add_effect(effects, kind, data_at(code, 0), base, at);
    if (mode == THEN_MOVES_BASE || mode == FIRST_MOVES_BASE)
        cs_add_effect(effects, CS_SETS, base, base, offset);
}

static void add_sum(struct cs_effects *effects, uint32_t code, bool is_known, uint32_t operand) {
    bool subtracts = field(code, 30, 1);
    cs_add_effect(effects, CS_SETS, base_at(code, 0), is_known ? base_at(code, 5) : CS_ROLE_OTHER,
                  subtracts ? -(int32_t)operand : (int32_t)operand);
}

/* The size of a frame above 4 KiB is put in x12 or x16 shortly before. 0 if it was not. */
static uint32_t frame_size_in(uint32_t number, uintptr_t address) {
    enum { FARTHEST = 8 };
    for (uintptr_t back = 1; back <= FARTHEST && (number == 12 || number == 16); back++) {
        uint32_t code = cs_peek32(address - back * LENGTH);
        if (field(code, 0, 5) != number) continue;
        return (code & 0xffe00000) == 0xd2800000 ? field(code, 5, 16) : 0; /* mov */
    }
    return 0;
}

static void add_data_effects(struct cs_effects *effects, uint32_t code, uintptr_t address) {
    if ((code & 0xbf800000) == 0x91000000) { /* add, sub: a constant */
        add_sum(effects, code, true, field(code, 10, 12) << 12 * field(code, 22, 1));
    } else if ((code & 0xbfe00000) == 0x8b200000) { /* add, sub: a register */
        uint32_t size = frame_size_in(field(code, 16, 5), address);
        add_sum(effects, code, size, size);
    } else if ((code & 0xff800000) == 0x92000000 || (code & 0xffa0f800) == 0x04205000) {
        add_sum(effects, code, false, 0); /* and, addvl */
    } else if ((code & 0xfa000000) == 0xa8000000 || (code & 0xfe000000) == 0x6c000000) {
        int32_t size = field(code, 26, 6) == 0x2b ? 16 : 8; /* ldp, stp: of x, q or d */
        add_transfer(effects, code, data_at(code, 10), field(code, 23, 2),
                     signed_field(code, 15, 7) * size);
    } else if ((code & 0xff800000) == 0xf9000000) { /* ldr, str: a scaled offset */
        add_transfer(effects, code, CS_ROLE_OTHER, 0, (int32_t)field(code, 10, 12) * 8);
    } else if ((code & 0xfba00000) == 0xf8000000 || (code & 0xffa00000) == 0x3c800000) {
        add_transfer(effects, code, CS_ROLE_OTHER, field(code, 10, 2), signed_field(code, 12, 9));
    }
}

/* br, blr and ret, with or without authentication. Stubs jump to other modules by x16 or x17. */
static enum cs_flow flow_by_register(uint32_t code) {
    enum { JUMP, CALL, RETURN };
    uint32_t operation = field(code, 21, 3), target = field(code, 5, 5);
    if (operation == CALL) return CS_FLOW_CALL;
    return operation == RETURN || (operation == JUMP && (target == 16 || target == 17))
               ? CS_FLOW_RETURN
               : CS_FLOW_UNKNOWN;
}

struct cs_effects cs_arch_effects_at(uintptr_t address) {
    uint32_t code = cs_peek32(address);
    struct cs_effects effects = {.flow = CS_FLOW_BRANCH, .next = address + LENGTH};
    int32_t distance;
    if ((code & 0x7c000000) == 0x14000000) { /* b, bl */
        effects.flow = field(code, 31, 1) ? CS_FLOW_CALL : CS_FLOW_JUMP;
        distance = signed_field(code, 0, 26);
    } else if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000) {
        distance = signed_field(code, 5, 19);       /* b.cond, cbz, cbnz */
    } else if ((code & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        distance = signed_field(code, 5, 14);
    } else {
        bool traps = code >> 16 == 0 || (code & 0xffe0001f) == 0xd4200000; /* udf, brk */
        effects.flow = (code & 0xfe1f0000) == 0xd61f0000 ? flow_by_register(code)
                       : traps                           ? CS_FLOW_TRAP
                                                         : CS_FLOW_ON;
        add_data_effects(&effects, code, address);
        return effects;
    }
    effects.target = address + (uintptr_t)distance * LENGTH;
    return effects;
}
