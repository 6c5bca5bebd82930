/* What one instruction does to the flow of control and to the registers that a walk needs. */
#pragma once

#include "base/base.h"

/* The registers that matter: the stack pointer, the frame pointer and the return address. */
enum cs_role { CS_ROLE_SP, CS_ROLE_FP, CS_ROLE_RA, CS_ROLE_OTHER };

enum cs_flow {
    CS_FLOW_ON,
    CS_FLOW_CALL,
    CS_FLOW_BRANCH, /* on, or to the target */
    CS_FLOW_JUMP,
    CS_FLOW_RETURN, /* to CS_ROLE_RA after the effects; a jump into another module counts too */
    CS_FLOW_TRAP,
    CS_FLOW_UNKNOWN,
};

enum cs_effect_kind {
    CS_SETS,   /* subject = base + offset */
    CS_LOADS,  /* subject = [base + offset] */
    CS_STORES, /* [base + offset] = subject */
};

struct cs_effect {
    enum cs_effect_kind kind;
    enum cs_role subject, base;
    int32_t offset;
};

struct cs_effects {
    enum cs_flow flow;
    uintptr_t next, target;
    size_t count;
    struct cs_effect each[3]; /* in order */
};

/* Every change of sp is reported. One of fp or the link register may be missed, as a function that
 * makes it has saved the register and will restore it. */
struct cs_effects cs_arch_effects_at(uintptr_t address);

CS_INLINE void cs_add_effect(struct cs_effects *effects, enum cs_effect_kind kind,
                             enum cs_role subject, enum cs_role base, int32_t offset) {
    if (subject != CS_ROLE_OTHER)
        effects->each[effects->count++] = (struct cs_effect){kind, subject, base, offset};
}
